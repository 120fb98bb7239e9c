//! One self-contained page, with no script and nothing to fetch. maud escapes every name.

mod code;
mod parts;
mod topic;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::outline::{Topic, models, topics};
use super::wording::{notices, provenance, subject};
use super::{Origin, chart};
use crate::base::units::figures;
use crate::results::{Device, Results};
use topic::{Writer, conclusions};

const MOST_TOPICS: usize = 100;

pub(crate) fn page(results: &Results, origin: Origin) -> String {
    let topics = topics(results);
    let shown = &topics[..topics.len().min(MOST_TOPICS)];
    let mut notices = notices(results);
    if topics.len() > shown.len() {
        notices.push(format!(
            "The first {MOST_TOPICS} of {} sections are here; --csv holds them all.",
            topics.len()
        ));
    }
    let title = match &topics[..] {
        [] => "No results".into(),
        [only] => heading(only),
        _ => "Is it really faster, and why?".into(),
    };
    let mut writer = Writer::new(results);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "warpwatch: " (title) }
                style { (PreEscaped(chart::stylesheet())) (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    p.brand { "warpwatch" }
                    h1 { (title) }
                    p.muted {
                        (provenance(results))
                        @if origin == Origin::Saved { " This page shows saved results: nothing was measured to make it." }
                    }
                    @for notice in &notices { p.notice { (notice) } }
                }
                main {
                    @if shown.len() > 1 { (overview(shown)) }
                    @for (index, topic) in shown.iter().enumerate() {
                        section id={ "topic-" (index) } {
                            @if shown.len() > 1 {
                                p.eyebrow { (eyebrow(topic)) }
                                h2 { (heading(topic)) }
                            }
                            (writer.topic(topic))
                        }
                    }
                }
                (footer(results))
            }
        }
    };
    page.into_string() + "\n"
}

fn heading(topic: &Topic) -> String {
    match topic {
        Topic::Experiment(answer, _) => answer.question.clone(),
        Topic::Bench(group, _) => group.title(),
    }
}

fn eyebrow(topic: &Topic) -> String {
    match topic {
        Topic::Experiment(answer, _) => subject(answer),
        Topic::Bench(group, _) if group.comparisons.len() > 1 => "sweep".into(),
        Topic::Bench(..) => "comparison".into(),
    }
}

/// Every question with the start of its answer, before any evidence.
fn overview(topics: &[Topic]) -> Markup {
    let gist = |topic: &Topic| match topic {
        Topic::Experiment(answer, _) => answer.sentences.first().cloned(),
        Topic::Bench(group, rankings) => {
            let verdict = || group.comparisons.last()?.pairs.first().map(|pair| format!("{pair}."));
            conclusions(group, rankings).into_iter().next().or_else(verdict)
        }
    };
    html! {
        nav {
            @for (index, topic) in topics.iter().enumerate() {
                a.card href={ "#topic-" (index) } {
                    span.eyebrow { (eyebrow(topic)) }
                    strong { (heading(topic)) }
                    span { (gist(topic).unwrap_or_default()) }
                }
            }
        }
    }
}

fn footer(results: &Results) -> Markup {
    let devices = || results.device.iter().chain(results.comparisons.iter().flat_map(|each| &each.device));
    let one_of_each = models(results).into_iter().filter_map(|model| devices().find(|it| it.name == model));
    html! {
        footer {
            dl {
                @for device in one_of_each.filter(|device| device.sms > 0).take(MOST_TOPICS) { dt { (device.name) } dd { (specification(device)) } }
                @for (tool, version) in &results.versions { dt { (tool) } dd { (version) } }
            }
        }
    }
}

fn specification(device: &Device) -> String {
    let Device { compute_capability: [major, minor], sms, memory_bytes, l2_bytes, cuda, .. } = device;
    let driver = device.driver.as_ref().map(|driver| format!("driver {driver}, ")).unwrap_or_default();
    format!(
        "sm_{major}{minor}, {sms} SMs at up to {} MHz, {memory_bytes} of memory, {l2_bytes} of L2, {driver}CUDA {cuda}",
        figures(device.max_sm_clock_mhz)
    )
}
