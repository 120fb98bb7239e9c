//! The text of a bench file: TOML values with their places, expressions, and how a mistake is shown.

pub(super) mod condition;
pub(super) mod diagnostic;
pub(super) mod document;
pub(super) mod expression;
pub(super) mod holes;
pub(super) mod limits;
pub(super) mod number;
