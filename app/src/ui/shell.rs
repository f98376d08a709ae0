//! The document around every page.

use leptos::prelude::*;

use super::{controls::raw_text, navigation::Navigation};
use crate::{
    islands::LiveUpdates,
    web::{Head, Section, Visit, cookies, paths},
};

pub struct Shell {
    title: String,
    events: Option<String>,
    /// Only for a shared page.
    summary: Option<String>,
    /// Absent outside the console: on a shared page, and before sign-in.
    navigation: Option<Navigation>,
}

impl Shell {
    /// Never fails: a page that reports a broken store still needs its frame.
    pub async fn load(visit: &Visit, page: Head) -> Self {
        let title = format!("{} · Decant", page.title);
        if visit.is_shared() {
            let path = paths::shared(visit.param("token"));
            let events = page.summary.as_ref().map(|_| format!("{path}/events?since={}", visit.revision));
            return Self { title, events, summary: page.summary, navigation: None };
        }
        let Some(caller) = visit.caller().ok().filter(|_| page.section != Section::Outside) else {
            return Self { title, events: None, summary: None, navigation: None };
        };
        let topics = paths::part(&page.topics.join(","));
        let events = Some(format!("{}?since={}&topics={topics}", paths::at(paths::EVENTS), visit.revision));
        Self { title, events, summary: None, navigation: Some(Navigation::load(visit, caller, &page).await) }
    }

    pub fn around(self, visit: &Visit, content: AnyView) -> impl IntoView + use<> {
        let assets = paths::at(visit.console.assets);
        let chosen = visit.cookie(cookies::THEME).filter(|theme| theme == "light" || theme == "dark");
        let theme = chosen.unwrap_or_else(|| "auto".to_owned());
        let problem = visit.cookie(cookies::PROBLEM);
        let navigation = match self.navigation {
            Some(navigation) => navigation.draw(theme.clone()).into_any(),
            None => {
                let kind = visit.is_shared().then(|| view! { <span class="dim">"Shared, read-only"</span> });
                view! { <header class="masthead"><b class="brand">"Decant"</b> {kind}</header> }.into_any()
            }
        };
        let preview = self.summary.map(|summary| {
            let tags =
                [("og:site_name", "Decant".to_owned()), ("og:title", self.title.clone()), ("og:description", summary)];
            let tags = tags
                .map(|(name, content)| leptos::html::meta().attr("property", name).attr("content", content))
                .collect_view();
            view! { {tags} <meta name="twitter:card" content="summary" /> <meta name="robots" content="noindex" /> }
        });
        view! {
            <html lang="en" data-theme=theme>
                <head>
                    <meta charset="utf-8" />
                    <meta name="viewport" content="width=device-width, initial-scale=1" />
                    <title inner_html=raw_text(&self.title)></title>
                    {preview}
                    <link rel="icon" href=format!("{assets}/icon.svg") />
                    <link rel="stylesheet" href=format!("{assets}/style.css") />
                    <script type="module" src=format!("{assets}/console.js")></script>
                </head>
                <body data-build=assets.clone() data-events=self.events>
                    <a class="skip" href="#content">"Skip to the content"</a>
                    {navigation}
                    <main id="content" tabindex="-1">
                        <LiveUpdates />
                        {problem.map(|text| view! { <p class="notice bad" role="alert">{text}</p> })}
                        {content}
                    </main>
                </body>
            </html>
        }
    }
}
