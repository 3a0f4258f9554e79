//! What a message may claim, each with the test of whether it is true.

use super::{
    capture,
    world::{Cluster, Node, Workload},
};

/// What a message is about.
pub struct Case<'a> {
    pub cluster: &'a Cluster,
    pub workload: &'a Workload,
    /// How many replicas berth says can run.
    pub fit: usize,
}

type Claim = (&'static str, fn(&Case<'_>, &[&str]) -> bool);

/// A longer wording comes before a shorter one that it contains.
const CLAIMS: &[Claim] = &[
    // Labels.
    ("no node has disk={}", |case, words| {
        case.with_disk(words[0]) == 0
    }),
    ("did you mean {}?", |case, words| {
        case.with_disk(words[0]) > 0
    }),
    ("Values here: {} ({} {})", |case, words| {
        case.with_disk(words[0]) == number(words[1])
    }),
    (", ssd ({})", |case, words| {
        case.with_disk("ssd") == number(words[0])
    }),
    // Sizes.
    (
        "needs {} CPU, but the largest node it may use has {} allocatable",
        |case, words| {
            millis(words[0]) == case.workload.total_cpu()
                && case.most(Case::usable_if_smaller, |node| node.cpu) == millis(words[1])
        },
    ),
    (
        "needs {} CPU, but beside the DaemonSets the largest node it may use has {} left",
        |case, words| {
            millis(words[0]) == case.workload.total_cpu()
                && case.most(Case::matching, |node| node.cpu - node.daemon_cpu) == millis(words[1])
        },
    ),
    (
        "(while init container setup runs, {} + sidecar proxy {})",
        |case, words| {
            let Workload {
                init_cpu,
                sidecar_cpu,
                ..
            } = *case.workload;
            [millis(words[0]), millis(words[1])] == [init_cpu, sidecar_cpu]
        },
    ),
    ("(while init container setup runs, {})", |case, words| {
        millis(words[0]) == case.workload.total_cpu()
    }),
    ("(app {} + proxy {})", |case, words| {
        millis(words[0]) + millis(words[1]) == case.workload.total_cpu()
    }),
    ("Request at most {} in all", |case, words| {
        case.most(Case::usable_if_smaller, |node| node.cpu - node.daemon_cpu) == millis(words[0])
    }),
    ("short of {} CPU (at most {} free)", |case, words| {
        // Replicas that were placed have taken their share.
        let each = case.workload.total_cpu();
        let is_left = |node: &&Node| {
            node.free()
                .checked_sub(millis(words[1]))
                .is_some_and(|taken| taken % each == 0)
        };
        millis(words[0]) == each && millis(words[1]) < each && case.matching().iter().any(is_left)
    }),
    // Taints.
    (
        "the only node with {} has taint {}, which",
        |case, words| case.are_tainted(1, Some(words[0]), words[1]),
    ),
    (
        "the {} nodes with {} have taint {}, which",
        |case, words| case.are_tainted(number(words[0]), Some(words[1]), words[2]),
    ),
    ("the only node has taint {}, which", |case, words| {
        case.are_tainted(1, None, words[0])
    }),
    ("{key: {}, operator", |case, words| {
        !case
            .cluster
            .nodes(|node| node.taint == Some(words[0]))
            .is_empty()
    }),
    // The nodes that a pod waits for.
    ("the only matching node, {}, is", |case, words| {
        case.matching().iter().map(|node| &node.name).eq([words[0]])
    }),
    ("all {} matching nodes are", |case, words| {
        case.matching().len() == number(words[0])
    }),
    ("of the {} matching nodes, {} {} ", |case, words| {
        case.matching().len() == number(words[0]) && number(words[1]) < number(words[0])
    }),
    // Replicas and domains.
    ("only {} of {} replicas can run", |case, words| {
        [number(words[0]), number(words[1])] == [case.fit, case.workload.replicas]
    }),
    ("allows one per {} and there is 1 ", |case, words| {
        case.has_domains(words[0], 1, true)
    }),
    ("allows one per {} and it may use only 1 ", |case, words| {
        case.has_domains(words[0], 1, false)
    }),
    (
        "allows one per {} and there are {} {} that it may use",
        |case, words| case.has_domains(words[0], number(words[1]), false),
    ),
    ("allows one per {} and there are {} ", |case, words| {
        case.has_domains(words[0], number(words[1]), true)
    }),
    ("its spread allows 1 per {},", |case, words| {
        case.usable_domains(words[0]) == case.fit
    }),
    ("minDomains is {} and it counts {} {}", |case, words| {
        let counted = case
            .cluster
            .domains(words[2], |node| case.workload.counts(node))
            .len();
        case.workload.min_domains == Some(number(words[0]))
            && counted == number(words[1])
            && counted < number(words[0])
    }),
    ("it counts node {}, which has taint {}", |case, words| {
        case.is_unusable("host", words[0], |node| node.taint == Some(words[1]))
    }),
    ("it counts node {}, which lacks {} CPU", |case, words| {
        case.is_unusable("host", words[0], |node| node.cpu < millis(words[1]))
    }),
    (
        "it counts zone {}, whose node {} has taint {}",
        |case, words| {
            case.is_unusable("zone", words[1], |node| {
                node.zone == words[0] && node.taint == Some(words[2])
            })
        },
    ),
    (
        "it counts zone {}, whose node {} lacks {} CPU",
        |case, words| {
            case.is_unusable("zone", words[1], |node| {
                node.zone == words[0] && node.cpu < millis(words[2])
            })
        },
    ),
];

/// The same, for wordings that are too rare to be sure of meeting.
const RARE_CLAIMS: &[Claim] = &[
    ("all {} nodes have taint {}, which", |case, words| {
        case.are_tainted(number(words[0]), None, words[1])
    }),
    (
        "the {} nodes with {} have taints; {} of them {} taint {}, which",
        |case, words| {
            case.are_partly_tainted(number(words[0]), Some(words[1]), number(words[2]), words[4])
        },
    ),
    (
        "all {} nodes have taints; {} of them {} taint {}, which",
        |case, words| case.are_partly_tainted(number(words[0]), None, number(words[1]), words[3]),
    ),
];

/// Words with a number in them that only repeat the workload's own spec, or that give a fix.
const NO_CLAIMS: [&str; 6] = [
    "maxUnavailable: 1",
    "maxSkew 1",
    "set minDomains: {}",
    "A matching node is one with {} CPU",
    "A matching node is one with {}, {} CPU",
    ", {} {} {} a ",
];

pub fn patterns() -> impl Iterator<Item = &'static str> {
    CLAIMS.iter().map(|(pattern, _)| *pattern)
}

fn number(word: &str) -> usize {
    word.parse().unwrap()
}

pub fn millis(word: &str) -> usize {
    word.strip_suffix('m')
        .map_or_else(|| number(word) * 1000, number)
}

impl Case<'_> {
    /// The common claims that the text makes. Every name in these clusters has a digit, so a digit
    /// that is left over shows a claim that nothing here has checked.
    pub fn verify(&self, text: &str) -> Result<Vec<&'static str>, String> {
        self.verify_node_counts(text)?;
        let mut rest = text.to_owned();
        let mut verified = Vec::new();
        for (pattern, is_true) in CLAIMS.iter().chain(RARE_CLAIMS) {
            if let Some((words, without)) = capture(pattern, &rest) {
                if !is_true(self, &words) {
                    return Err(format!("{pattern:?} is false"));
                }
                verified.extend(patterns().find(|common| common == pattern));
                rest = without;
            }
        }
        for pattern in NO_CLAIMS {
            if let Some((_, without)) = capture(pattern, &rest) {
                rest = without;
            }
        }
        if rest.contains(|c: char| c.is_ascii_digit()) {
            return Err(format!("{rest:?} is not checked"));
        }
        Ok(verified)
    }

    /// "Of the 3 matching nodes, 1 is ..., 2 are ..." must add up.
    fn verify_node_counts(&self, text: &str) -> Result<(), String> {
        let Some((_, parts)) = text.split_once("matching nodes, ") else {
            return Ok(());
        };
        let counts = parts
            .split(", ")
            .filter_map(|part| part.split_once(' ')?.0.parse::<usize>().ok());
        // A warning may be cut short.
        if counts.sum::<usize>() == self.matching().len() || text.contains("...") {
            return Ok(());
        }
        Err("the nodes do not add up".into())
    }

    fn with_disk(&self, disk: &str) -> usize {
        self.cluster.nodes(|node| node.disk == disk).len()
    }

    fn matching(&self) -> Vec<&Node> {
        self.cluster.nodes(|node| self.workload.suits(node))
    }

    /// If taints or the selector stop the pod too, they are left for the next message.
    fn usable_if_smaller(&self) -> Vec<&Node> {
        let workload = self.workload;
        let choices = [
            self.cluster
                .nodes(|node| workload.selects(node) && workload.tolerates(node)),
            self.cluster.nodes(|node| workload.selects(node)),
            self.cluster.nodes(|_| true),
        ];
        choices.into_iter().find(|nodes| !nodes.is_empty()).unwrap()
    }

    fn most(&self, nodes: fn(&Self) -> Vec<&Node>, amount: fn(&Node) -> usize) -> usize {
        nodes(self).into_iter().map(amount).max().unwrap()
    }

    fn with_label(&self, label: Option<&str>) -> Vec<&Node> {
        self.cluster
            .nodes(|node| label.is_none_or(|label| label == format!("disk={}", node.disk)))
    }

    fn are_tainted(&self, count: usize, label: Option<&str>, taint: &str) -> bool {
        let nodes = self.with_label(label);
        let has_it = |node: &&Node| {
            node.taint == taint.strip_suffix(":NoSchedule") && !self.workload.tolerates(node)
        };
        nodes.len() == count && nodes.iter().all(has_it)
    }

    fn are_partly_tainted(
        &self,
        count: usize,
        label: Option<&str>,
        some: usize,
        taint: &str,
    ) -> bool {
        let nodes = self.with_label(label);
        let with_it = nodes
            .iter()
            .filter(|node| node.taint == taint.strip_suffix(":NoSchedule"));
        nodes.len() == count
            && nodes.iter().all(|node| !self.workload.tolerates(node))
            && with_it.count() == some
    }

    fn usable_domains(&self, level: &str) -> usize {
        self.cluster
            .domains(level, |node| self.workload.suits(node))
            .len()
    }

    fn has_domains(&self, level: &str, count: usize, are_all: bool) -> bool {
        let all = self.cluster.domains(level, |_| true).len();
        self.usable_domains(level) == count && count == self.fit && are_all == (all == count)
    }

    fn is_unusable(&self, level: &str, name: &str, is_as_said: impl Fn(&Node) -> bool) -> bool {
        let node = self.cluster.nodes(|node| node.name == name)[0];
        let usable = self
            .cluster
            .domains(level, |node| self.workload.suits(node));
        is_as_said(node) && self.workload.counts(node) && !usable.contains(node.domain(level))
    }
}
