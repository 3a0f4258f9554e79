//! `berth --help`, with the commands grouped by job. clap has headings only for flags.

use std::fmt::Write;

use clap::Command;

const GROUPS: [(&str, &[&str]); 3] = [
    (
        "Before you apply a workload",
        &["check", "rewrite", "rank", "plan", "price"],
    ),
    (
        "Look at the cluster as it is",
        &["audit", "outage", "report", "snapshot"],
    ),
    ("Run and set up berth", &["serve", "schema", "completion"]),
];

pub fn with_groups(command: Command) -> Command {
    let styles = command.get_styles();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let mut groups = String::new();
    for (job, names) in GROUPS {
        _ = writeln!(groups, "{header}{job}:{header:#}");
        for name in names {
            let about = command.find_subcommand(name).and_then(Command::get_about);
            let about = about.map(ToString::to_string).unwrap_or_default();
            _ = writeln!(groups, "  {literal}{name:<10}{literal:#}  {about}");
        }
        groups.push('\n');
    }
    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{groups}{header}Options:{header:#}\n{{options}}{{after-help}}"
    );
    command.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;
    use itertools::Itertools;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_command_is_in_one_group() {
        let grouped = GROUPS.iter().flat_map(|(_, names)| names.iter().copied());
        let command = Cli::command();
        let all = command.get_subcommands().map(Command::get_name);
        assert_eq!(grouped.sorted().collect_vec(), all.sorted().collect_vec());
    }
}
