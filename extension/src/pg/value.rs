//! Values as PostgreSQL passes them, and their conversion to and from Rust.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};

use pgrx::pg_sys::{self, Datum, Oid};
use pgrx::{FromDatum, IntoDatum, PgMemoryContexts, PgSqlErrorCode};

use crate::error::fail;

/// A value that is not NULL, with its type. It and what is read from it last as long as `'a` and
/// the current memory context.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub datum: Datum,
    /// Never a domain.
    pub type_oid: Oid,
    lifetime: std::marker::PhantomData<&'a ()>,
}

impl<'a> Value<'a> {
    /// # Safety
    /// `datum` must be of that type and live for `'a`.
    pub unsafe fn new(datum: Datum, type_oid: Oid) -> Self {
        Value { datum, type_oid, lifetime: std::marker::PhantomData }
    }

    pub fn get<T: FromDatum + IntoDatum>(self) -> T {
        assert!(T::is_compatible_with(self.type_oid), "a value has an unexpected type");
        // SAFETY: the datum has a type that `T` reads.
        unsafe { T::from_datum(self.datum, false) }.expect("the value is not NULL")
    }

    /// The bytes of a value that is stored by itself: a `bytea` or a string.
    pub fn bytes(self) -> &'a [u8] {
        assert!(
            [pg_sys::BYTEAOID, pg_sys::TEXTOID, pg_sys::VARCHAROID, pg_sys::BPCHAROID]
                .contains(&self.type_oid)
        );
        // SAFETY: these types are varlenas of plain bytes.
        unsafe {
            pgrx::varlena_to_byte_slice(pg_sys::pg_detoast_datum_packed(self.datum.cast_mut_ptr()))
        }
    }

    /// The value as a cast to text gives it.
    pub fn text(self) -> Cow<'a, str> {
        match self.type_oid {
            pg_sys::TEXTOID | pg_sys::VARCHAROID => from_server(self.bytes()),
            pg_sys::BPCHAROID => from_server(self.bytes()).trim_end_matches(' ').to_owned().into(),
            _ => {
                let (mut output, mut is_varlena) = (Oid::INVALID, false);
                // SAFETY: a type's output function takes its datums and gives a C string.
                unsafe {
                    pg_sys::getTypeOutputInfo(self.type_oid, &mut output, &mut is_varlena);
                    from_c_string(pg_sys::OidOutputFunctionCall(output, self.datum)).into()
                }
            }
        }
    }

    /// The elements of a text array, without its NULLs.
    pub fn texts(self) -> Vec<Cow<'a, str>> {
        assert!([pg_sys::TEXTARRAYOID, pg_sys::VARCHARARRAYOID].contains(&self.type_oid));
        let (mut elements, mut nulls, mut len) = (std::ptr::null_mut(), std::ptr::null_mut(), 0);
        // SAFETY: the datum is an array of strings, whose elements point into its detoasted form.
        unsafe {
            let array =
                pg_sys::pg_detoast_datum(self.datum.cast_mut_ptr()).cast::<pg_sys::ArrayType>();
            let (element, align) = ((*array).elemtype, pg_sys::TYPALIGN_INT as c_char);
            pg_sys::deconstruct_array(
                array,
                element,
                -1,
                false,
                align,
                &mut elements,
                &mut nulls,
                &mut len,
            );
            let present = (0..len as usize).filter(|&index| !*nulls.add(index));
            present.map(|index| Value::new(*elements.add(index), element).text()).collect()
        }
    }

    /// A number of any type.
    pub fn float(self) -> f64 {
        match self.type_oid {
            pg_sys::FLOAT4OID => self.get::<f32>().into(),
            pg_sys::FLOAT8OID => self.get(),
            _ => self.text().parse().expect("the type is numeric"),
        }
    }
}

/// Reads text as a value of some type, as a literal would be.
pub fn parse(text: &str, type_oid: Oid) -> Value<'static> {
    let (mut input, mut parameter) = (Oid::INVALID, Oid::INVALID);
    let text = c_string(text);
    // SAFETY: an input function takes a C string and gives a new datum of its type.
    unsafe {
        pg_sys::getTypeInputInfo(type_oid, &mut input, &mut parameter);
        Value::new(
            pg_sys::OidInputFunctionCall(input, text.as_ptr().cast_mut(), parameter, -1),
            type_oid,
        )
    }
}

pub fn text_datum(text: &str) -> Datum {
    pgrx::rust_byte_slice_to_bytea(&to_server(text)).into_pg().into()
}

pub fn text_array_datum(texts: &[&str]) -> Datum {
    let mut elements: Vec<Datum> = texts.iter().map(|text| text_datum(text)).collect();
    let (len, align) = (elements.len() as i32, pg_sys::TYPALIGN_INT as c_char);
    // SAFETY: the elements are `len` text datums.
    unsafe {
        pg_sys::construct_array(elements.as_mut_ptr(), len, pg_sys::TEXTOID, -1, false, align)
            .into()
    }
}

pub fn c_string(text: &str) -> CString {
    CString::new(to_server(text)).unwrap_or_else(|_| {
        fail(
            PgSqlErrorCode::ERRCODE_UNTRANSLATABLE_CHARACTER,
            "text cannot hold a NUL character",
            None,
        )
    })
}

/// # Safety
/// `text` must be a C string in the database's encoding.
pub unsafe fn from_c_string(text: *const c_char) -> String {
    // SAFETY: promised by the caller.
    from_server(unsafe { CStr::from_ptr(text) }.to_bytes()).into_owned()
}

fn from_server(bytes: &[u8]) -> Cow<'_, str> {
    let converted = convert(bytes, pg_sys::pg_server_to_any);
    str::from_utf8(converted).map_or_else(|_| String::from_utf8_lossy(converted), Cow::Borrowed)
}

fn to_server(text: &str) -> Cow<'_, [u8]> {
    convert(text.as_bytes(), pg_sys::pg_any_to_server).into()
}

/// Converts between UTF-8 and the database's encoding.
fn convert(bytes: &[u8], direction: unsafe fn(*const c_char, i32, i32) -> *mut c_char) -> &[u8] {
    const UTF8: i32 = pg_sys::pg_enc::PG_UTF8 as i32;
    const UNKNOWN: i32 = pg_sys::pg_enc::PG_SQL_ASCII as i32;
    // SAFETY: the conversion reads `bytes` alone, and returns either them or a new C string.
    unsafe {
        if matches!(pg_sys::GetDatabaseEncoding(), UTF8 | UNKNOWN) {
            return bytes;
        }
        let converted = direction(bytes.as_ptr().cast(), bytes.len() as i32, UTF8);
        if converted.cast_const() == bytes.as_ptr().cast() {
            bytes
        } else {
            CStr::from_ptr(converted).to_bytes()
        }
    }
}

/// A memory context for the steps of a long loop, emptied after each.
pub struct Scratch(PgMemoryContexts);

impl Scratch {
    pub fn new() -> Scratch {
        Scratch(PgMemoryContexts::new("starling scratch"))
    }

    /// The result must not point to anything that PostgreSQL allocated during `step`.
    pub fn run<R>(&mut self, step: impl FnOnce() -> R) -> R {
        pgrx::check_for_interrupts!();
        // SAFETY: the context is ours, and nothing in it outlives the step.
        unsafe {
            let result = self.0.switch_to(|_| step());
            self.0.reset();
            result
        }
    }
}
