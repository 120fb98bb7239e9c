//! Each kernel against the limits of the GPU, with its own costs.

use maud::{Markup, html};

use super::code::Code;
use super::gaps::cause;
use super::parts::MOST_ROWS;
use crate::report::content::why;
use crate::results::Comparison;

const MOST_LIMITS: usize = 4;

pub(super) fn limits(comparison: &Comparison, code: &Code) -> Markup {
    let kernels = comparison.kernels.iter().filter_map(|kernel| Some((kernel, why::own(kernel)?)));
    let kernels: Vec<_> = kernels.take(MOST_ROWS).collect();
    html! {
        @if !kernels.is_empty() {
            div.limits {
                @for (kernel, account) in kernels {
                    div.card {
                        p { (account.claim) }
                        dl.meters {
                            @for limit in kernel.limits.iter().take(MOST_LIMITS) {
                                @let percent = 100.0 * limit.share;
                                dt { (limit.resource) }
                                dd.bar aria-hidden="true" { i style=(format!("width:{:.1}%", percent.clamp(0.0, 100.0))) {} }
                                dd { (format!("{percent:.0}%")) }
                            }
                        }
                        @if !kernel.causes.is_empty() {
                            ul.causes { @for each in kernel.causes.iter().take(MOST_ROWS) { li { (cause(each, comparison, code)) } } }
                        }
                    }
                }
            }
        }
    }
}
