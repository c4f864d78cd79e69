//! Reading a launcher's options.

use std::collections::VecDeque;

use anyhow::{Context, Result};

use crate::base::text::excerpt;

pub struct Words {
    rest: VecDeque<String>,
    /// What followed `=` in the last option.
    attached: Option<String>,
}

impl Words {
    pub fn new(words: Vec<String>) -> Self {
        Self { rest: words.into(), attached: None }
    }

    /// The name of the next option, or `None` at the first operand or after `--`.
    pub fn option(&mut self) -> Option<String> {
        self.rest.front().filter(|word| word.starts_with('-'))?;
        let word = self.rest.pop_front().filter(|word| word != "--")?;
        let (name, value) = word.split_once('=').map_or((&*word, None), |it| (it.0, Some(it.1)));
        self.attached = value.map(str::to_owned);
        Some(name.to_owned())
    }

    pub fn value_of(&mut self, option: &str) -> Result<String> {
        let value = self.attached.take().or_else(|| self.rest.pop_front());
        value.with_context(|| format!("{} has no value", excerpt(option)))
    }

    pub fn operand(&mut self) -> Option<String> {
        self.rest.pop_front()
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn into_rest(self) -> Vec<String> {
        self.rest.into()
    }
}
