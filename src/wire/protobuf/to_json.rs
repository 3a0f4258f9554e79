//! From a protobuf message to the JSON that the API server would have sent for the same fields.
//! Each function returns `None` for malformed bytes.

use super::reader::{Field, Value, find_value, read_field};
use crate::wire::json::write;

/// The fields of a message that berth reads: the number, the name in JSON, and the type of each.
pub type Fields = [(u64, &'static str, Type)];

/// How a field is encoded, and so how it is written in JSON.
#[derive(Clone, Copy)]
pub enum Type {
    /// Left out if it is empty. Go encodes an unset string in protobuf, but omits it in JSON.
    Str,
    /// Left out if it is zero, for the same reason.
    Int,
    /// Left out if it is false, for the same reason.
    Bool,
    /// A string that is written even if it is empty, because that has a meaning.
    ExplicitStr,
    /// An integer that is written even if it is zero.
    ExplicitInt,
    /// A `metav1.Time`, left out if it is unset.
    Time,
    /// A `resource.Quantity`.
    Quantity,
    Message(&'static Fields),
    /// An embedded Go struct: a message in protobuf, whose fields JSON puts among its parent's.
    Inline(&'static Fields),
    List(&'static Type),
    /// A map from strings to values of this type.
    Map(&'static Type),
}

// Field numbers within the messages that JSON writes as plain values.
const QUANTITY_STRING: u64 = 1;
const TIME_SECONDS: u64 = 1;
const MAP_KEY: u64 = 1;
const MAP_VALUE: u64 = 2;

/// A list or a map whose opening bracket has been written.
struct OpenCollection {
    field_number: u64,
    closing_bracket: u8,
}

/// Converts the listed fields of a message, and skips all others.
pub fn message_to_json(bytes: &[u8], fields: &'static Fields) -> Option<String> {
    let mut json = Vec::with_capacity(bytes.len());
    write_value(Value::Bytes(bytes), Type::Message(fields), &mut json)?;
    String::from_utf8(json).ok()
}

/// Writes one value. For a list or a map, that is one item.
fn write_value(value: Value<'_>, value_type: Type, out: &mut Vec<u8>) -> Option<()> {
    match (value_type, value) {
        (Type::Str | Type::ExplicitStr, Value::Bytes(bytes)) => {
            write(out, &String::from_utf8_lossy(bytes));
        }
        (Type::Int | Type::ExplicitInt, Value::Varint(number)) => write(out, &number.cast_signed()),
        (Type::Bool, Value::Varint(number)) => write(out, &(number != 0)),
        (Type::Quantity, Value::Bytes(quantity)) => {
            write_value(find_value(quantity, QUANTITY_STRING)?, Type::Str, out)?;
        }
        (Type::Time, Value::Bytes(time)) => {
            let Value::Varint(seconds) = find_value(time, TIME_SECONDS)? else {
                return None;
            };
            let timestamp = jiff::Timestamp::from_second(seconds.cast_signed());
            write(out, &timestamp.ok());
        }
        (Type::Message(fields), Value::Bytes(bytes)) => {
            out.push(b'{');
            write_fields(bytes, fields, out)?;
            out.push(b'}');
        }
        (Type::List(item_type), item) => write_value(item, *item_type, out)?,
        (Type::Map(item_type), Value::Bytes(entry)) => {
            write_value(find_value(entry, MAP_KEY)?, Type::Str, out)?;
            out.push(b':');
            write_value(find_value(entry, MAP_VALUE)?, *item_type, out)?;
        }
        // The wire type is not the one that the table expects.
        _ => return None,
    }
    Some(())
}

/// Writes the members of a JSON object. Go encodes the items of a list or a map one after another,
/// so a collection ends at the first field with another number.
fn write_fields(mut bytes: &[u8], fields: &Fields, out: &mut Vec<u8>) -> Option<()> {
    let mut collection: Option<OpenCollection> = None;
    while !bytes.is_empty() {
        let Field { number, value } = read_field(&mut bytes)?;
        if let Some(ended) = collection.take_if(|open| open.field_number != number) {
            out.push(ended.closing_bracket);
        }
        let Some(&(_, name, field_type)) = fields.iter().find(|(known, ..)| *known == number)
        else {
            continue;
        };
        if is_omitted(value, field_type) {
            continue;
        }
        if let (Type::Inline(inner_fields), Value::Bytes(inner)) = (field_type, value) {
            write_fields(inner, inner_fields, out)?;
            continue;
        }
        if out.last() != Some(&b'{') {
            out.push(b',');
        }
        if collection.is_none() {
            write(out, &name);
            out.push(b':');
            if let Some([opening_bracket, closing_bracket]) = brackets(field_type) {
                out.push(opening_bracket);
                collection = Some(OpenCollection {
                    field_number: number,
                    closing_bracket,
                });
            }
        }
        write_value(value, field_type, out)?;
    }
    if let Some(ended) = collection {
        out.push(ended.closing_bracket);
    }
    Some(())
}

/// Go's `omitempty`.
fn is_omitted(value: Value<'_>, field_type: Type) -> bool {
    matches!(
        (field_type, value),
        (Type::Str | Type::Time, Value::Bytes([])) | (Type::Int | Type::Bool, Value::Varint(0))
    )
}

/// The brackets around the items of a repeated field, or `None` for a single value.
fn brackets(field_type: Type) -> Option<[u8; 2]> {
    match field_type {
        Type::List(_) => Some(*b"[]"),
        Type::Map(_) => Some(*b"{}"),
        Type::Str
        | Type::Int
        | Type::Bool
        | Type::ExplicitStr
        | Type::ExplicitInt
        | Type::Time
        | Type::Quantity
        | Type::Message(_)
        | Type::Inline(_) => None,
    }
}
