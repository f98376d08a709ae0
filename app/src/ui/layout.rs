//! The frames that content sits in.

use leptos::prelude::*;

/// A page's title. Its children are the page's actions, the main one last.
#[component]
pub fn Header(
    #[prop(into)] title: String,
    /// The trail above the title.
    #[prop(optional)]
    trail: Option<AnyView>,
    #[prop(optional)] badge: Option<AnyView>,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    view! {
        <header class="page-header">
            <div>
                <p class="trail">{trail}</p>
                <div class="title"><h1>{title}</h1> {badge}</div>
            </div>
            <div class="actions">{children.map(|children| children())}</div>
        </header>
    }
}

#[component]
pub fn Panel(
    #[prop(into)] title: String,
    #[prop(optional)] aside: Option<AnyView>,
    children: Children,
) -> impl IntoView {
    view! {
        <section class="panel" aria-label=title.clone()>
            <header><h2>{title.clone()}</h2> <div class="aside">{aside}</div></header>
            {children()}
        </section>
    }
}

/// One of the few figures at the top of a page. Put them in a `<dl class="facts">`.
#[component]
pub fn Fact(#[prop(into)] label: String, #[prop(into)] value: String, #[prop(into)] note: String) -> impl IntoView {
    view! { <div><dt>{label}</dt><dd class="figure">{value}</dd><dd>{note}</dd></div> }
}

/// A table that scrolls sideways rather than widening the page. A heading that starts with `#` is for numbers.
#[component]
pub fn Table<H: ToString, const N: usize>(head: [H; N], children: Children) -> impl IntoView {
    let cell = |text: String| match text.strip_prefix('#') {
        Some(text) => view! { <th scope="col" class="number">{text.to_owned()}</th> }.into_any(),
        None => view! { <th scope="col">{text}</th> }.into_any(),
    };
    view! {
        <div class="scroll" tabindex="0">
            <table>
                <thead><tr>{head.map(|text| cell(text.to_string())).collect_view()}</tr></thead>
                <tbody>{children()}</tbody>
            </table>
        </div>
    }
}

/// Stands where content would be. Its children offer the next step.
#[component]
pub fn Empty(#[prop(into)] title: String, #[prop(optional)] children: Option<Children>) -> impl IntoView {
    view! { <div class="empty"><p>{title}</p> <div class="actions">{children.map(|children| children())}</div></div> }
}

/// Where the user is in a wizard. A step with an address can be returned to.
#[component]
pub fn Stepper(steps: Vec<(&'static str, Option<String>)>, current: usize) -> impl IntoView {
    let step = move |(index, (label, href)): (usize, (&'static str, Option<String>))| {
        let mark = if index < current { "✓".to_owned() } else { (index + 1).to_string() };
        let text = view! { <span class="mark" aria-hidden="true">{mark}</span> {label} };
        view! {
            <li aria-current=(index == current).then_some("step")>
                {match href.filter(|_| index != current) {
                    Some(href) => view! { <a href=href>{text}</a> }.into_any(),
                    None => text.into_any(),
                }}
            </li>
        }
    };
    view! { <ol class="stepper" aria-label="Steps of the wizard">{steps.into_iter().enumerate().map(step).collect_view()}</ol> }
}
