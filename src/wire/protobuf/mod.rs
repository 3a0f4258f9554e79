//! A list of pods in protobuf, which costs the API server half of what JSON does. Each pod is turned into the JSON of
//! just the fields that berth reads, so that there is still one decoder.

mod pod;

use super::write;

pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";

/// Each field's number, its name in JSON, and its type.
type Message = [(u64, &'static str, Type)];

#[derive(Clone, Copy)]
enum Type {
    /// Go writes these three even when they are unset, and its JSON then leaves them out.
    Text,
    Count,
    Flag,
    /// With these two, empty and zero mean something.
    AnyText,
    AnyNumber,
    Time,
    Quantity,
    Of(&'static Message),
    /// Its fields stand among its parent's.
    Inline(&'static Message),
    List(&'static Type),
    Map(&'static Type),
}

#[derive(Clone, Copy)]
enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

pub fn is_protobuf(body: &[u8]) -> bool {
    body.starts_with(b"k8s\0")
}

/// The list's metadata as JSON, and its pods as they are. `None` if the bytes are no list.
pub fn list(body: &[u8]) -> Option<(String, Vec<&[u8]>)> {
    let (mut rest, mut metadata, mut pods) = (bytes_of(body.get(4..)?, 2)?, None, Vec::new());
    while !rest.is_empty() {
        match field(&mut rest)? {
            (1, Value::Bytes(bytes)) => {
                metadata = to_json(
                    bytes,
                    &[
                        (2, "resourceVersion", Type::Text),
                        (3, "continue", Type::Text),
                    ],
                );
            }
            (2, Value::Bytes(pod)) => pods.push(pod),
            _ => {}
        }
    }
    Some((metadata?, pods))
}

pub fn pod_to_json(bytes: &[u8]) -> Option<String> {
    to_json(bytes, pod::POD)
}

fn to_json(bytes: &[u8], message: &'static Message) -> Option<String> {
    let mut json = Vec::with_capacity(bytes.len());
    convert(Value::Bytes(bytes), Type::Of(message), &mut json)?;
    String::from_utf8(json).ok()
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

fn field<'a>(bytes: &mut &'a [u8]) -> Option<(u64, Value<'a>)> {
    let tag = varint(bytes)?;
    let length = match tag & 7 {
        0 => return Some((tag >> 3, Value::Number(varint(bytes)?))),
        1 => 8,
        2 => varint(bytes)?.try_into().ok()?,
        5 => 4,
        _ => return None,
    };
    Some((tag >> 3, Value::Bytes(bytes.split_off(..length)?)))
}

fn value_of(mut message: &[u8], number: u64) -> Option<Value<'_>> {
    std::iter::from_fn(|| field(&mut message))
        .find(|(own, _)| *own == number)
        .map(|(_, value)| value)
}

fn bytes_of(message: &[u8], number: u64) -> Option<&[u8]> {
    if let Value::Bytes(bytes) = value_of(message, number)? {
        Some(bytes)
    } else {
        None
    }
}

fn convert(value: Value<'_>, r#type: Type, out: &mut Vec<u8>) -> Option<()> {
    match (r#type, value) {
        (Type::Text | Type::AnyText, Value::Bytes(bytes)) => {
            write(out, &String::from_utf8_lossy(bytes))
        }
        (Type::Count | Type::AnyNumber, Value::Number(number)) => write(out, &number.cast_signed()),
        (Type::Flag, Value::Number(number)) => write(out, &(number != 0)),
        (Type::Quantity, Value::Bytes(bytes)) => convert(value_of(bytes, 1)?, Type::Text, out)?,
        (Type::Time, Value::Bytes(bytes)) => {
            let Value::Number(seconds) = value_of(bytes, 1)? else {
                return None;
            };
            write(
                out,
                &jiff::Timestamp::from_second(seconds.cast_signed()).ok(),
            );
        }
        (Type::Of(message), Value::Bytes(bytes)) => {
            out.push(b'{');
            members(bytes, message, out)?;
            out.push(b'}');
        }
        (Type::List(item), value) => convert(value, *item, out)?,
        (Type::Map(r#type), Value::Bytes(entry)) => {
            convert(value_of(entry, 1)?, Type::Text, out)?;
            out.push(b':');
            convert(value_of(entry, 2)?, *r#type, out)?;
        }
        _ => return None,
    }
    Some(())
}

/// Go writes the items of a list or a map one after another.
fn members(mut bytes: &[u8], message: &Message, out: &mut Vec<u8>) -> Option<()> {
    let mut open: Option<(u64, u8)> = None;
    while !bytes.is_empty() {
        let (number, value) = field(&mut bytes)?;
        out.extend(
            open.take_if(|(list, _)| *list != number)
                .map(|(_, bracket)| bracket),
        );
        let Some(&(_, name, r#type)) = message.iter().find(|(own, ..)| *own == number) else {
            continue;
        };
        match (r#type, value) {
            (Type::Text | Type::Time, Value::Bytes([]))
            | (Type::Count | Type::Flag, Value::Number(0)) => continue,
            (Type::Inline(inner), Value::Bytes(bytes)) => {
                members(bytes, inner, out)?;
                continue;
            }
            _ => out.extend((out.last() != Some(&b'{')).then_some(b',')),
        }
        if open.is_none() {
            write(out, &name);
            out.push(b':');
            let brackets = match r#type {
                Type::List(_) => Some(*b"[]"),
                Type::Map(_) => Some(*b"{}"),
                _ => None,
            };
            out.extend(brackets.map(|[start, _]| start));
            open = brackets.map(|[_, end]| (number, end));
        }
        convert(value, r#type, out)?;
    }
    out.extend(open.map(|(_, bracket)| bracket));
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_bytes_give_sound_json_or_nothing() {
        let list = b"k8s\0\x12\x1c\x0a\x03\x12\x017\x12\x15\x0a\x0b\x0a\x01a\x5a\x06\x0a\x01k\x12\x01v\x12\x06\x52\x01n\xc8\x01\x05";
        let read = |bytes: &[u8]| {
            let parsed = |pod| {
                Some(
                    serde_json::from_str::<serde_json::Value>(&pod_to_json(pod)?)
                        .unwrap()
                        .to_string(),
                )
            };
            super::list(bytes).map(|(list, pods)| {
                (
                    list,
                    pods.into_iter().filter_map(parsed).collect::<Vec<_>>(),
                )
            })
        };
        let pod =
            r#"{"metadata":{"name":"a","labels":{"k":"v"}},"spec":{"nodeName":"n","priority":5}}"#;
        assert_eq!(
            read(list),
            Some((r#"{"resourceVersion":"7"}"#.into(), vec![pod.into()]))
        );
        for at in 0..list.len() {
            assert_eq!(read(&list[..at]), None);
            for byte in 0..=u8::MAX {
                read(&[&list[..at], &[byte], &list[at + 1..]].concat());
            }
        }
    }
}
