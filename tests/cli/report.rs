//! `berth report`, as a file. `tests/browser` opens it.

use serde_json::{Value, json};

use crate::support::*;

fn data_of(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn no_name_can_end_the_data_and_the_page_names_no_address() {
    let name = "</script><!--\u{2028}";
    let ran = on_files(
        "report",
        &Value::Null,
        &[node(name, json!({ZONE: name, "pool": name}))],
        &[],
    )
    .succeeded();
    assert_eq!(data_of(&ran.out)["nodes"][0][0], name);
    assert!(!ran.out.contains("://"));
}

#[test]
fn it_writes_a_file_and_says_what_it_could_not_see() {
    let page = file("");
    let cluster = usual_cluster_with(&[running("other", "a1").requesting(json!({"cpu": "lots"}))]);
    let ran = on_files(
        &format!("report -o {}", path(&page)),
        &Value::Null,
        &cluster,
        &[],
    );
    assert_eq!((ran.status, ran.out.as_str()), (2, ""));
    let data = data_of(&std::fs::read_to_string(&page).unwrap());
    assert_eq!(data["unseen"], json!(["Pod other could not be read"]));
}
