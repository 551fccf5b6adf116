//! JSON that is ready to be written, as text or through serde.
//!
//! serde_json has such a type, but takes about as long to build as all of rayon.

use std::fmt::{self, Display};

use nojson::{DisplayJson, Json, JsonFormatter};

use crate::util::acts_on_terminal;

pub(crate) enum Value {
    Null,
    Bool(bool),
    Integer(u64),
    Float(f64),
    String(String),
    Array(Vec<Self>),
    Object(Vec<(&'static str, Self)>),
}

impl Value {
    pub(crate) fn to_line(&self) -> String {
        to_line(&Json(self))
    }
}

/// JSON allows some characters in strings that a terminal would act on; here they are escaped too.
pub fn to_line(json: &dyn Display) -> String {
    let mut line = String::new();
    for c in json.to_string().chars() {
        if acts_on_terminal(c) { line += &format!("\\u{:04x}", u32::from(c)) } else { line.push(c) }
    }
    line
}

impl DisplayJson for Value {
    fn fmt(&self, f: &mut JsonFormatter<'_, '_>) -> fmt::Result {
        match self {
            Self::Bool(it) => f.value(it),
            Self::Integer(it) => f.value(it),
            // `Debug` keeps the point in `60.0`, so that a field's type never depends on its value.
            Self::Float(it) if it.is_finite() => write!(f.inner_mut(), "{it:?}"),
            Self::Null | Self::Float(_) => f.value(()),
            Self::String(it) => f.value(it),
            Self::Array(items) => f.value(items),
            Self::Object(members) => f.object(|f| f.members(members.iter().map(|(k, v)| (k, v)))),
        }
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Value {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(it) => out.serialize_bool(*it),
            Self::Integer(it) => out.serialize_u64(*it),
            Self::Float(it) => out.serialize_f64(*it),
            Self::String(it) => out.serialize_str(it),
            Self::Array(items) => out.collect_seq(items),
            Self::Object(members) => out.collect_map(members.iter().map(|(k, v)| (k, v))),
        }
    }
}

pub(crate) trait ToValue {
    fn to_value(&self) -> Value;
}

macro_rules! scalars {
    ($($it:ident: $type:ty => $value:expr,)*) => {$(
        impl ToValue for $type {
            fn to_value(&self) -> Value {
                let $it = self;
                $value
            }
        }
    )*};
}

scalars! {
    it: bool => Value::Bool(*it),
    it: u32 => Value::Integer((*it).into()),
    it: u64 => Value::Integer(*it),
    it: usize => Value::Integer(*it as u64),
    it: f64 => Value::Float(*it),
    it: String => Value::String(it.clone()),
}

impl<T: ToValue> ToValue for Option<T> {
    fn to_value(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::to_value)
    }
}

impl<T: ToValue> ToValue for Vec<T> {
    fn to_value(&self) -> Value {
        Value::Array(super::list(self, T::to_value))
    }
}
