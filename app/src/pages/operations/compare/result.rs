//! What a comparison has found.

use decant_plan::{
    checks::compare::{
        Answers, Bucket, Comparison, Difference, MOST_LISTED, PartitionPair, RowPair, SegmentTally, Verdict,
    },
    words::{self, capitalised, count, number},
};
use leptos::prelude::*;

use crate::ui::{Empty, Notice, Panel, Table, Tag, Tone, path_cell};

pub fn verdict(found: &Comparison) -> impl IntoView + use<> {
    let (tone, lead) = match found.verdict {
        Verdict::Same | Verdict::Arriving => (Tone::Good, "They agree."),
        Verdict::Different => (Tone::Bad, "They do not agree."),
        Verdict::Unknown => (Tone::Warn, "It is unknown whether they agree."),
    };
    let summary = found.summary.clone();
    view! { <div class="notices"><Notice tone=tone lead=lead>{summary}</Notice></div> }
}

pub fn panels(found: &Comparison) -> impl IntoView + use<> {
    let sides = &found.sides;
    view! {
        {found.answers.as_ref().map(|compared| answers(compared, sides))}
        {found.answers.as_ref().and_then(|compared| differing_rows(compared, sides))}
        {drift(found)}
        {segments(&found.halves, sides)}
        {(!found.partitions.is_empty() || found.offsets_problem.is_some()).then(|| offsets(found))}
    }
}

fn answers(answers: &Answers, [left, right]: &[String; 2]) -> impl IntoView + use<> {
    let format = if answers.by == Some(Bucket::Hour) { "%F %R UTC" } else { "%F" };
    let row = |difference: &Difference| {
        let bucket = difference.bucket.map_or("All rows".to_owned(), |at| at.format(format).to_string());
        let (tone, word) = if difference.arriving { (Tone::Busy, "Yet to be read") } else { (Tone::Bad, "Differs") };
        let rows = difference.rows.map(|rows| view! { <td class="number">{number(rows)}</td> });
        view! { <tr><td>{bucket}</td> <td><Tag tone=tone text=word /></td> {rows} <td class="wrap">{difference.columns.join(", ")}</td></tr> }
    };
    let rows: Vec<_> = answers.differences.iter().map(row).collect();
    let head = [
        capitalised(answers.bucket_noun()),
        "State".to_owned(),
        format!("#Rows of {left}"),
        format!("#Rows of {right}"),
        "Columns that differ".to_owned(),
    ];
    let table = (!rows.is_empty()).then(|| view! { <div class="bounded"><Table head=head>{rows}</Table></div> });
    let skipped = match &answers.skipped[..] {
        [] => String::new(),
        columns => format!(" Missing on one side, or of another type: {}.", words::list(columns)),
    };
    let note =
        format!("Compared {} in {}.{skipped}", count(answers.columns, "column"), count(answers.buckets, "bucket"));
    view! { <Panel title="Answers">{table} <p class="note">{note}</p></Panel> }
}

/// Each pair takes two lines, so that the cells of a column stand above each other.
fn differing_rows(answers: &Answers, sides: &[String; 2]) -> Option<impl IntoView + use<>> {
    if answers.shown.is_empty() {
        return None;
    }
    let columns = answers.column_names.len();
    let line = |pair: &RowPair, side: usize| {
        let is_pair = pair.sides.iter().all(Option::is_some);
        let cell = |(at, cell): (usize, &Option<String>)| {
            let text = cell.clone().map_or(view! { <i class="dim">"null"</i> }.into_any(), IntoAny::into_any);
            if is_pair && pair.differs_at(at) {
                view! { <td><mark class="bad">{text}</mark></td> }.into_any()
            } else {
                view! { <td>{text}</td> }.into_any()
            }
        };
        let cells = match &pair.sides[side] {
            Some(cells) => cells.iter().enumerate().map(cell).collect_view().into_any(),
            None => view! { <td class="dim" colspan=columns>"No such row"</td> }.into_any(),
        };
        view! { <tr><th scope="row">{sides[side].clone()}</th> {cells}</tr> }
    };
    let pairs =
        answers.shown.iter().map(|pair| view! { <tbody>{line(pair, 0)} {line(pair, 1)}</tbody> }).collect_view();
    let head = answers.column_names.iter().map(|name| view! { <th scope="col">{name.clone()}</th> }).collect_view();
    let shown = count(answers.shown.len(), "row");
    let aside = if answers.shown.len() < MOST_LISTED { shown } else { format!("The first {shown}") };
    Some(view! {
        <Panel title="Rows that differ" aside=aside.into_any()>
            <div class="bounded">
                <div class="scroll" tabindex="0">
                    <table class="row-pairs"><thead><tr><th scope="col">"In"</th> {head}</tr></thead> {pairs}</table>
                </div>
            </div>
        </Panel>
    })
}

fn drift(found: &Comparison) -> impl IntoView + use<> {
    let changes =
        found.documents.iter().flat_map(|document| document.changes.iter().map(move |change| (&document.name, change)));
    let value = |side: &Option<String>| view! { <td class="wrap"><code>{side.clone().unwrap_or("not set".to_owned())}</code></td> };
    let rows: Vec<_> = changes
        .map(|(name, change)| view! { <tr><td class="dim">{name.clone()}</td> {path_cell(&change.path)} {value(&change.before)} {value(&change.after)}</tr> })
        .collect();
    let head = ["In".to_owned(), "Setting".to_owned(), found.sides[0].clone(), found.sides[1].clone()];
    let body = match rows.is_empty() {
        true => view! { <Empty title="Their schemas and configs are the same." /> }.into_any(),
        false => view! { <Table head=head>{rows}</Table> }.into_any(),
    };
    view! { <Panel title="Config drift">{body}</Panel> }
}

fn segments(halves: &[SegmentTally], [left, right]: &[String; 2]) -> impl IntoView + use<> {
    let row = |tally: &SegmentTally| {
        let unmatched = [0, 1].map(
            |at| view! { <td class="number" title=tally.examples[at].join("\n")>{number(tally.unmatched[at])}</td> },
        );
        view! { <tr><td>{tally.kind.label()}</td> <td class="number">{number(tally.same)}</td> {unmatched}</tr> }
    };
    let rows = halves.iter().map(row).collect_view();
    let head = ["Half".to_owned(), "#On both".to_owned(), format!("#Only in {left}"), format!("#Only in {right}")];
    view! {
        <Panel title="Segments">
            <Table head=head>{rows}</Table>
            <p class="note">"A segment is on both if its checksum is the same. Two realtime tables cut the same rows into different segments."</p>
        </Panel>
    }
}

fn offsets(found: &Comparison) -> impl IntoView + use<> {
    let row = |pair: &PartitionPair| {
        let figures = [pair.offset[0], pair.lag[0], pair.offset[1], pair.lag[1]];
        let figures =
            figures.map(|figure| view! { <td class="number">{figure.map_or("Unknown".to_owned(), number)}</td> });
        view! { <tr><td>{pair.partition}</td> {figures}</tr> }
    };
    let [left, right] = &found.sides;
    let rows = found.partitions.iter().map(row).collect_view();
    let head = [
        "Partition".to_owned(),
        format!("#Offset of {left}"),
        "#Lag".to_owned(),
        format!("#Offset of {right}"),
        "#Lag".to_owned(),
    ];
    let problem = found.offsets_problem.clone().map(|why| view! { <p class="note">{why}</p> });
    view! { <Panel title="Offsets"><div class="bounded"><Table head=head>{rows}</Table></div> {problem}</Panel> }
}
