//! Protobuf's wire format. Each function returns `None` for malformed bytes.

// The wire types, which are the low three bits of a field's tag.
const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const LENGTH_DELIMITED: u64 = 2;
const FIXED_32: u64 = 5;

/// One field of a message. A list or a map repeats its field for each item.
pub struct Field<'a> {
    pub number: u64,
    pub value: Value<'a>,
}

/// A field's value, as far as the wire type tells what it is.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Varint(u64),
    Bytes(&'a [u8]),
}

/// Takes the next field off the front of `bytes`.
pub fn read_field<'a>(bytes: &mut &'a [u8]) -> Option<Field<'a>> {
    let tag = read_varint(bytes)?;
    let value = match tag & 0b111 {
        VARINT => Value::Varint(read_varint(bytes)?),
        FIXED_64 => Value::Bytes(bytes.split_off(..8)?),
        LENGTH_DELIMITED => {
            let length: usize = read_varint(bytes)?.try_into().ok()?;
            Value::Bytes(bytes.split_off(..length)?)
        }
        FIXED_32 => Value::Bytes(bytes.split_off(..4)?),
        _ => return None,
    };
    Some(Field {
        number: tag >> 3,
        value,
    })
}

fn read_varint(bytes: &mut &[u8]) -> Option<u64> {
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

/// The value of the first field with this number.
pub fn find_value(mut message: &[u8], number: u64) -> Option<Value<'_>> {
    loop {
        let field = read_field(&mut message)?;
        if field.number == number {
            return Some(field.value);
        }
    }
}

/// The same for a field that holds a string or a message.
pub fn find_bytes(message: &[u8], number: u64) -> Option<&[u8]> {
    match find_value(message, number)? {
        Value::Bytes(bytes) => Some(bytes),
        Value::Varint(_) => None,
    }
}
