//! Measures JSON's cost as a tree and as indented text, which can far exceed its length.

use anyhow::{Result, ensure};

use super::tokens;
use crate::base::input_limits::{JSON_INDENTED_BYTES, JSON_VALUES, describe_bytes};

#[derive(Default)]
pub struct Extent {
    values: usize,
    indented_bytes: usize,
}

impl Extent {
    /// Adds valid JSON to the running totals, and fails when one passes its limit.
    pub fn add(&mut self, json: &str) -> Result<()> {
        let (mut depth, mut last) = (0_usize, "");
        for (token, is_key) in tokens(json) {
            let closes = matches!(token, "]" | "}");
            depth = depth.saturating_sub(usize::from(closes));
            self.values += usize::from(!closes && !is_key);
            let stays_on_line = is_key || (closes && matches!(last, "[" | "{"));
            self.indented_bytes += token.len() + 2 + if stays_on_line { 0 } else { 2 * depth };
            depth += usize::from(matches!(token, "[" | "{"));
            last = token;
            ensure!(self.values <= JSON_VALUES, "more than the limit of {JSON_VALUES} JSON values");
            ensure!(
                self.indented_bytes <= JSON_INDENTED_BYTES,
                "larger than the limit of {} once indented",
                describe_bytes(JSON_INDENTED_BYTES)
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;
    use crate::base::testing::{any_json, seeded};

    fn values_in(value: &Value) -> usize {
        1 + match value {
            Value::Array(items) => items.iter().map(values_in).sum(),
            Value::Object(fields) => fields.values().map(values_in).sum(),
            _ => 0,
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn values_are_counted_and_the_indented_size_is_never_too_low(value in any_json()) {
            let (mut extent, indented) = (Extent::default(), format!("{value:#}"));
            extent.add(&indented).unwrap();
            prop_assert_eq!(extent.values, values_in(&value));
            prop_assert!(extent.indented_bytes >= indented.len());
        }
    }

    #[test]
    fn the_limit_is_on_the_sum() {
        let mut extent = Extent { values: JSON_VALUES - 3, indented_bytes: 0 };
        extent.add(r#"{"a": [0]}"#).unwrap();
        assert!(extent.add("0").is_err());
    }
}
