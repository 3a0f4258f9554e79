//! The report as one HTML file, which needs no server and no network.
//!
//! The page holds its style, its script and its data. Users' text is only ever in the `data`, as JSON,
//! and the script puts it into the page as text.

mod data;

use std::io::{self, Write};

use crate::report::Report;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("script.js");

pub fn html(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    // Without a `<`, no name can end the element that holds the data, or open a comment in it.
    let data = serde_json::to_string(&data::PageData::of(report))?.replace('<', "\\u003c");
    write!(
        out,
        "{PAGE}<style>\n{STYLE}</style>\n\
         <script id=\"data\" type=\"application/json\">{data}</script>\n\
         <script>\n{SCRIPT}</script>\n"
    )
}
