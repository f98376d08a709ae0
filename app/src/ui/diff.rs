//! What a plan changes in schemas and configs, in three views.

use decant_plan::{
    diff::{Change, DocumentDiff},
    json_text::pretty,
    secrets::MASK,
    words::count,
};
use leptos::prelude::*;
use similar::{DiffTag, TextDiff};

use super::{Panel, Table, Tabs};
use crate::web::Visit;

const CONTEXT_LINES: usize = 3;

pub struct Changes<'a> {
    pub documents: &'a [DocumentDiff],
    /// The headings of the two sides.
    pub before: &'a str,
    pub after: &'a str,
}

impl Changes<'_> {
    pub fn panel(&self, visit: &Visit) -> AnyView {
        let tabs = Tabs::new(visit, "changes", &[("summary", "Summary"), ("sides", "Side by side"), ("json", "JSON")]);
        let body = match tabs.current {
            "sides" => self.side_by_side(),
            "json" => self.json(),
            _ => self.summary(),
        };
        view! { <Panel title="What changes" aside=tabs.view>{body}</Panel> }.into_any()
    }

    fn table(&self, first: Option<&str>, rows: Vec<AnyView>) -> AnyView {
        let before = self.before.to_owned();
        let after = self.after.to_owned();
        match first {
            Some(first) => {
                view! { <Table head=[first.to_owned(), before, after, "Why".to_owned()]>{rows}</Table> }.into_any()
            }
            None => view! { <div class="sides"><Table head=[before, after]>{rows}</Table></div> }.into_any(),
        }
    }

    fn summary(&self) -> AnyView {
        let shown: Vec<_> =
            self.documents.iter().filter(|doc| !doc.changes.is_empty() || !doc.same_secrets.is_empty()).collect();
        let mut rows = Vec::new();
        for document in &shown {
            rows.extend((shown.len() > 1).then(|| heading(&document.name, 4)));
            rows.extend(document.changes.iter().cloned().map(change_row));
            rows.extend(document.same_secrets.iter().map(|path| {
                let cell = || view! { <td><code>{MASK}</code></td> };
                view! { <tr>{path_cell(path)} {cell()} {cell()} <td class="dim">"Same, hidden"</td></tr> }.into_any()
            }));
        }
        let unchanged: u64 = self.documents.iter().map(|document| document.unchanged).sum();
        let footer = format!("{} of the schema and config stay as they are", count(unchanged, "setting"));
        rows.push(view! { <tr><td colspan="4" class="dim">{footer}</td></tr> }.into_any());
        self.table(Some("Setting"), rows)
    }

    fn side_by_side(&self) -> AnyView {
        let mut rows = Vec::new();
        for document in self.documents {
            rows.push(heading(&document.name, 2));
            let before = pretty(&document.before);
            let after = pretty(&document.after);
            let (old, new): (Vec<&str>, Vec<&str>) = (before.lines().collect(), after.lines().collect());
            let groups = TextDiff::from_lines(&before, &after).grouped_ops(CONTEXT_LINES);
            if groups.is_empty() {
                rows.push(view! { <tr><td colspan="2" class="dim">"No visible change"</td></tr> }.into_any());
            }
            for (index, group) in groups.iter().enumerate() {
                rows.extend((index > 0).then(|| view! { <tr><td colspan="2" class="dim">"⋯"</td></tr> }.into_any()));
                for (tag, left, right) in group.iter().map(|op| op.as_tag_tuple()) {
                    let left = &old[left];
                    let right = &new[right];
                    rows.extend((0..left.len().max(right.len())).map(|at| line_row(tag, left.get(at), right.get(at))));
                }
            }
        }
        self.table(None, rows)
    }

    fn json(&self) -> AnyView {
        let document = |document: &DocumentDiff| {
            view! {
                <h3 class="group">{format!("{} on {}", document.name, self.after)}</h3>
                <pre tabindex="0">{pretty(&document.after)}</pre>
            }
        };
        self.documents.iter().map(document).collect_view().into_any()
    }
}

fn heading(name: &str, columns: u32) -> AnyView {
    view! { <tr><th scope="colgroup" colspan=columns class="group">{name.to_owned()}</th></tr> }.into_any()
}

/// Every stream setting has this long start, which tells the reader nothing.
pub fn path_cell(path: &str) -> impl IntoView + use<> {
    let short = path.strip_prefix("ingestionConfig.streamIngestionConfig.streamConfigMaps[0].").unwrap_or(path);
    let parts = short.split_inclusive('.').map(|part| view! { {part.to_owned()} <wbr /> }).collect_view();
    view! { <td><code title=path.to_owned()>{parts}</code></td> }
}

fn change_row(Change { path, before, after, reason }: Change) -> AnyView {
    let reason = if before == after { format!("{reason}; differs, hidden") } else { reason };
    let absent = || view! { <span class="dim">"not set"</span> }.into_any();
    view! {
        <tr>
            {path_cell(&path)}
            <td class="wrap">{before.map_or_else(absent, |text| view! { <del><code>{text}</code></del> }.into_any())}</td>
            <td class="wrap">{after.map_or_else(absent, |text| view! { <ins><code>{text}</code></ins> }.into_any())}</td>
            <td class="dim">{reason}</td>
        </tr>
    }
    .into_any()
}

fn line_row(tag: DiffTag, left: Option<&&str>, right: Option<&&str>) -> AnyView {
    let text = |line: Option<&&str>| line.map(|line| (*line).to_owned());
    match tag {
        DiffTag::Equal => view! { <tr><td>{text(left)}</td><td>{text(right)}</td></tr> }.into_any(),
        _ => view! {
            <tr>
                <td>{text(left).map(|line| view! { <del>{line}</del> })}</td>
                <td>{text(right).map(|line| view! { <ins>{line}</ins> })}</td>
            </tr>
        }
        .into_any(),
    }
}
