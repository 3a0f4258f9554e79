use serde_json::json;

use super::{Expression, Fault};
use crate::{model::Device, wire};

const DRIVER: &str = "gpu.example.com";

fn gpu(serial: &str) -> Device {
    let json = json!({
        "attributes": {
            "model": {"string": "a100"},
            "numa": {"int": 1},
            "nvlink": {"bool": true},
            "driver": {"version": "550.54.15"},
            "serial": {"string": serial},
            "other.example.com/slot": {"int": 7},
        },
        "capacity": {"memory": {"value": "80Gi"}},
    });
    let shape: wire::device::Device = wire::decode(&json.to_string()).unwrap();
    shape.into()
}

/// `A` and `C` stand for the attributes and the capacities in the driver's domain.
fn compile(text: &str) -> Expression {
    let text = text
        .replace("A.", "device.attributes['gpu.example.com'].")
        .replace("C.", "device.capacity['gpu.example.com'].");
    Expression::compile(&text.into())
}

fn evaluate(text: &str) -> Result<bool, Fault> {
    compile(text).selects(DRIVER, &gpu("1"))
}

#[test]
fn has_the_environment_of_kubernetes() {
    for text in [
        "device.driver == 'gpu.example.com' && !device.allowMultipleAllocations",
        "A.model in ['a100', 'h100'] && A.numa >= 1 && A.nvlink",
        "device.attributes['other.example.com'].slot == 7",
        "A.numa != 'one'",
        "!has(A.missing) && A.?missing.orValue(3) == 3 && A.?numa.hasValue()",
        "A.missing == 1 || true",
        "!(A.missing == 1 && false)",
        "!has(device.attributes['unknown'].x) && !('unknown' in device.attributes)",
        "size(device.attributes['unknown']) == 0 && size(device.attributes) == 2",
        "'numa' in device.attributes['gpu.example.com']",
        "device.attributes[device.driver].exists(name, value, name == 'numa' && value == 1)",
        "cel.bind(a, device.attributes['gpu.example.com'], a.numa == 1 && a.nvlink)",
        "cel.bind(a, device.attributes, a['gpu.example.com'].numa == 1)",
        "C.memory == quantity('81920Mi') && C.memory.compareTo(quantity('1Ti')) == -1",
        "C.memory.isGreaterThan(quantity('80G')) && C.memory.sub(1).isLessThan(C.memory)",
        "quantity('1.5').add(quantity('500m')).asInteger() == 2 && !quantity('1m').isInteger()",
        "sign(quantity('-1')) == -1 && quantity('50k').asApproximateFloat() == 50000.0",
        "isQuantity('1Gi') && !isQuantity('1GB')",
        "A.driver.major() == 550 && A.driver.minor() == 54 && A.driver.patch() == 15",
        "A.driver.isGreaterThan(semver('550.54.15-rc.1')) && A.driver == semver('550.54.15+b')",
        "semver('v01.2', true) == semver('1.2.0') && isSemver('1', true) && !isSemver('1')",
        "A.model.matches('^a[0-9]+$') && A.model.upperAscii().startsWith('A1')",
        "sets.contains([1, 2], [A.numa]) && [1, 2].map(n, n + 1).filter(n, n > 2) == [3]",
        "cidr('10.0.0.0/8').containsIP('10.1.2.3')",
    ] {
        assert_eq!(evaluate(text), Ok(true), "{text}");
        assert_eq!(evaluate(&format!("!({text})")), Ok(false), "{text}");
    }
}

#[test]
fn tells_the_errors_of_the_scheduler_from_its_own() {
    assert_eq!(
        evaluate("A.modle == 1"),
        Err(Fault::NoSuchKey("modle".into()))
    );
    assert_eq!(evaluate("A.numa"), Err(Fault::NotBoolean));
    for text in [
        "",
        "1 +",
        "url('a').getHost() == ''",
        "A.missing == newer()",
    ] {
        assert_eq!(evaluate(text), Err(Fault::Unsupported), "{text}");
    }
}

#[test]
fn gives_up_on_what_grows_without_bound() {
    let nested = |step: &str, seed: &str| {
        let opening = format!("cel.bind(x, {step}, ").repeat(25);
        format!(
            "cel.bind(x, {seed}, {opening}size(x) > 0{})",
            ")".repeat(25)
        )
    };
    let digits = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]";
    for text in [
        nested("x + x", "'ab'"),
        nested("[x, x, x]", "[1]"),
        nested("{1: x, 2: x, 3: x}", "[1]"),
        nested("x.replace('a', x)", "'aaaa'"),
        nested(&format!("{digits}.map(n, x)"), "[1]"),
        format!(
            "{}true{}",
            format!("{digits}.all(n, ").repeat(12),
            ")".repeat(12)
        ),
        "lists.range(999999999).size() > 0".into(),
        "A.model.matches('((a{99}){99}){99}')".into(),
        format!("{}true{}", "(".repeat(300), ")".repeat(300)),
        format!("1{} > 0", "+1".repeat(390)),
        format!("1{} > 0", "+1".repeat(4000)),
    ] {
        assert_eq!(evaluate(&text), Err(Fault::Unsupported), "{text}");
    }
}

#[test]
fn the_deepest_expressions_fit_the_stack_of_a_worker() {
    for (opening, closing) in [
        ("[", "][0]"),
        ("dyn(", ")"),
        ("[1].all(n, ", ")"),
        ("cel.bind(x, 1, ", ")"),
    ] {
        let nested = |depth| format!("{}true{}", opening.repeat(depth), closing.repeat(depth));
        let results: Vec<_> = (1..40).map(|depth| evaluate(&nested(depth))).collect();
        assert_eq!(results[7], Ok(true), "{opening}");
        assert_eq!(results[38], Err(Fault::Unsupported), "{opening}");
    }
}

#[test]
fn devices_look_alike_unless_it_may_read_what_differs() {
    let look_alike = |text| {
        let reads = compile(text).reads;
        reads.fingerprint(DRIVER, &gpu("1")) == reads.fingerprint(DRIVER, &gpu("2"))
    };
    assert!(look_alike(
        "A.model == 'a100' && has(A.numa) && C.?memory.hasValue()"
    ));
    assert!(look_alike(
        "cel.bind(a, device.attributes['gpu.example.com'], a.nvlink)"
    ));
    for text in [
        "A.serial == '1'",
        "A.?serial.orValue('') == '1'",
        "device.attributes[device.driver].serial == '1'",
        "cel.bind(d, device, d.attributes['gpu.example.com']['serial'] == '1')",
        "[device].all(d, d.attributes['gpu.example.com'].serial == '1')",
        "{1: device.attributes}[1]['gpu.example.com'].serial == '1'",
    ] {
        assert!(!look_alike(text), "{text}");
        assert_eq!(evaluate(text), Ok(true), "{text}");
    }
}
