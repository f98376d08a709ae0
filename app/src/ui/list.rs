//! One page of a long list, whose order and page are in the address.

use decant_plan::{
    picture::Listing,
    words::{self, count, number},
};
use leptos::prelude::*;

use super::Empty;
use crate::web::Visit;

pub struct List<'a> {
    pub noun: &'static str,
    /// Each heading, with its value of `sort` if it has one. A heading that starts with `#` is for numbers.
    pub columns: &'a [(&'static str, &'static str)],
    /// The order when the address names none.
    pub default_sort: &'static str,
}

impl List<'_> {
    pub fn draw<T, V: IntoView + 'static>(&self, visit: &Visit, listing: Listing<T>, row: impl Fn(T) -> V) -> AnyView {
        let Listing { total, matching, page, limit, rows } = listing;
        let noun = self.noun;
        if total == 0 {
            return view! { <section class="panel"><Empty title=format!("There are no {noun}s.") /></section> }
                .into_any();
        }
        if matching == 0 {
            let title = format!("No {noun} matches these filters.");
            let all = visit.path.clone();
            let label = format!("Show all {}", count(total, noun));
            return view! { <section class="panel"><Empty title=title><a class="button" href=all>{label}</a></Empty></section> }.into_any();
        }
        let turn = |to: u64, label: &'static str| {
            let href = visit.with(&[("page", &if to == 1 { String::new() } else { to.to_string() })]);
            (1..=matching.div_ceil(limit))
                .contains(&to)
                .then(|| view! { <a class="button" href=href data-in-place>{label}</a> })
        };
        let range = format!("{} to {} of ", number((page - 1) * limit + 1), number((page * limit).min(matching)));
        let summary = format!(
            "{}{}{}",
            if matching > limit { &range } else { "" },
            count(matching, noun),
            if matching < total { format!(", out of {}", number(total)) } else { String::new() }
        );
        let head = self.columns.iter().map(|(label, sort)| self.heading(visit, label, sort)).collect_view();
        view! {
            <section class="panel">
                <div class="scroll" tabindex="0">
                    <table><thead><tr>{head}</tr></thead><tbody>{rows.into_iter().map(row).collect_view()}</tbody></table>
                </div>
                <footer class="actions pager">
                    <span class="dim spacer" role="status">{summary}</span> {turn(page - 1, "Previous")} {turn(page + 1, "Next")}
                </footer>
            </section>
        }
        .into_any()
    }

    fn heading(&self, visit: &Visit, label: &'static str, sort: &'static str) -> AnyView {
        let numeric = label.starts_with('#');
        let label = label.trim_start_matches('#');
        if sort.is_empty() {
            return view! { <th scope="col" class:number=numeric>{label}</th> }.into_any();
        }
        let current = visit.query("sort").unwrap_or(self.default_sort);
        let column = sort.trim_start_matches('-');
        let descending = current.trim_start_matches('-').eq_ignore_ascii_case(column).then(|| current.starts_with('-'));
        let next = match descending {
            Some(true) => column.to_owned(),
            Some(false) => format!("-{column}"),
            None => sort.to_owned(),
        };
        view! {
            <th scope="col" class:number=numeric aria-sort=descending.map(|down| if down { "descending" } else { "ascending" })>
                <a href=visit.with(&[("sort", &next), ("page", "")]) data-in-place>{label}</a>
            </th>
        }
        .into_any()
    }
}

/// The options of a filter: `any`, then each value with its label.
pub fn options<T: serde::Serialize>(
    any: &str,
    values: impl IntoIterator<Item = (T, impl Into<String>)>,
) -> Vec<(String, String)> {
    let values = values.into_iter().map(|(value, label)| (words::key(value), label.into()));
    [(String::new(), any.to_owned())].into_iter().chain(values).collect()
}
