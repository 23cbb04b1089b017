//! The value of a module's input. References are followed; anything else that Terraform would
//! compute stays unknown.

use std::collections::BTreeMap;

use super::{Blueprint, EMAIL, Kind, Module, Yaml};
use crate::names;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    /// The module's default applies.
    Unset,
    /// Numbers and booleans too, which Terraform converts to and from text.
    Text(String),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
    /// Not known before deployment. It holds the expression.
    Unknown(String),
}

impl Value {
    pub(crate) fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    /// A switch, or the expression that hides it.
    pub(crate) fn switch(&self, default: bool) -> Result<bool, String> {
        match self {
            Self::Unset => Ok(default),
            Self::Text(text) | Self::Unknown(text) => text.parse().map_err(|_| text.clone()),
            Self::List(_) | Self::Map(_) => Err("neither true nor false".into()),
        }
    }

    /// Whether a text or a list has anything in it.
    pub(crate) fn is_filled(&self) -> Result<bool, String> {
        match self {
            Self::Unknown(expression) => Err(expression.clone()),
            Self::List(items) => Ok(!items.is_empty()),
            other => Ok(other.text().is_some()),
        }
    }

    pub(crate) fn field(&self, name: &str) -> Self {
        let found = match self {
            Self::Map(fields) => fields.get(name),
            Self::List(items) => name.parse().ok().and_then(|index: usize| items.get(index)),
            Self::Unknown(_) => Some(self),
            Self::Unset | Self::Text(_) => None,
        };
        found.cloned().unwrap_or(Self::Unset)
    }

    /// The items of a list. An unknown list is one unknown item.
    pub(crate) fn items(self) -> Vec<Self> {
        match self {
            Self::Unset => Vec::new(),
            Self::List(items) => items,
            other => vec![other],
        }
    }
}

impl Blueprint {
    pub(crate) fn var(&self, name: &str) -> Value {
        Evaluation::new(self).var(name).unwrap_or(Value::Unset)
    }

    /// As gcluster chooses: the setting, else the output of a module in `use`, else the variable.
    pub(crate) fn input(&self, module: &Module, name: &str) -> Value {
        Evaluation::new(self).input(module, name)
    }

    /// The address of the account that a module makes or hands on.
    pub(crate) fn email(&self, module: &Module) -> Value {
        Evaluation::new(self).email(module)
    }
}

/// It is bounded, as references may form a circle, or double a text at every step.
struct Evaluation<'a> {
    blueprint: &'a Blueprint,
    depth: usize,
    steps: usize,
}

impl<'a> Evaluation<'a> {
    fn new(blueprint: &'a Blueprint) -> Self {
        Self { blueprint, depth: 0, steps: 0 }
    }

    fn deeper(&mut self, step: impl FnOnce(&mut Self) -> Value) -> Value {
        self.steps += 1;
        if self.depth > MAX_DEPTH || self.steps > MAX_STEPS {
            return Value::Unknown("references that go in a circle, or too far".into());
        }
        self.depth += 1;
        let value = step(self);
        self.depth -= 1;
        value
    }

    fn var(&mut self, name: &str) -> Option<Value> {
        Some(self.yaml(self.blueprint.vars.get(name)?))
    }

    fn input(&mut self, module: &Module, name: &str) -> Value {
        if let Some(setting) = module.settings.get(name) {
            return self.yaml(setting);
        }
        if name == EMAIL {
            if let Some(used) = self.blueprint.used(module).find(|it| it.kind.gives_account()) {
                return self.email(used);
            }
            if let Some(local) = self.blueprint.used(module).find(|it| it.kind == Kind::Local) {
                return Value::Unknown(format!("$({}.{EMAIL})", local.id));
            }
        }
        self.var(name).unwrap_or(Value::Unset)
    }

    fn email(&mut self, module: &Module) -> Value {
        self.deeper(|this| {
            if module.kind != Kind::Account {
                return this.input(module, EMAIL);
            }
            let parts = ["deployment_name", "name", "project_id"].map(|it| this.input(module, it));
            match parts.each_ref().map(Value::text) {
                [Some(deployment), Some(name), Some(project)] => Value::Text(format!(
                    "{deployment}-{}@{}",
                    name.to_lowercase(),
                    names::account_domain(project)
                )),
                _ => Value::Unknown(format!("$({}.{EMAIL})", module.id)),
            }
        })
    }

    fn yaml(&mut self, yaml: &Yaml) -> Value {
        self.deeper(|this| match yaml {
            Yaml::Null => Value::Unset,
            Yaml::Bool(_) | Yaml::Number(_) => Value::Text(yaml.to_string()),
            Yaml::String(text) => this.string(text),
            Yaml::Array(items) => Value::List(items.iter().map(|it| this.yaml(it)).collect()),
            Yaml::Object(fields) => {
                Value::Map(fields.iter().map(|(key, it)| (key.clone(), this.yaml(it))).collect())
            }
        })
    }

    /// `$(...)` may stand anywhere in a text, and `((...))` for all of it.
    fn string(&mut self, whole: &str) -> Value {
        if whole.len() > MAX_TEXT {
            return Value::Unknown("a very long text".into());
        }
        let unknown = || Value::Unknown(whole.to_owned());
        if let Some(terraform) = whole.strip_prefix("((").and_then(|it| it.strip_suffix("))")) {
            let path = match terraform.trim().split_once('.') {
                Some(("var", rest)) => format!("vars.{rest}"),
                Some(("module", rest)) => rest.to_owned(),
                _ => return unknown(),
            };
            return self.reference(&path).unwrap_or_else(unknown);
        }
        let (mut text, mut rest) = (String::new(), whole);
        while let Some((before, after)) = rest.split_once("$(") {
            if let Some(before) = before.strip_suffix('\\') {
                text.extend([before, "$("]);
                rest = after;
                continue;
            }
            let Some((path, after)) = after.split_once(')') else { return unknown() };
            match self.reference(path.trim()) {
                Some(value) if rest == whole && before.is_empty() && after.is_empty() => {
                    return value;
                }
                Some(Value::Text(part)) if text.len() < MAX_TEXT => text.extend([before, &part]),
                _ => return unknown(),
            }
            rest = after;
        }
        Value::Text(text + rest)
    }

    /// A path such as `vars.image.project`, `vars.zones[0]` or `login_sa.service_account_email`.
    fn reference(&mut self, path: &str) -> Option<Value> {
        if !path.chars().all(|it| is_name_char(it) || ".[]\"".contains(it)) {
            return None;
        }
        let mut parts = path.split(['.', '[', ']', '"']).filter(|part| !part.is_empty());
        let value = match (parts.next()?, parts.next()?) {
            ("vars", name) => self.var(name)?,
            (id, output) => {
                let module = self.blueprint.module(id)?;
                if !module.kind.gives_account() {
                    return None;
                }
                let email = self.email(module);
                match output {
                    EMAIL => email,
                    "service_account_iam_email" => {
                        Value::Text(format!("serviceAccount:{}", email.text()?))
                    }
                    _ => return None,
                }
            }
        };
        Some(parts.fold(value, |value, name| value.field(name)))
    }
}

pub(super) fn is_name_char(it: char) -> bool {
    it.is_ascii_alphanumeric() || it == '_' || it == '-'
}

const MAX_DEPTH: usize = 64;
const MAX_STEPS: usize = 2000;
const MAX_TEXT: usize = 2048;
