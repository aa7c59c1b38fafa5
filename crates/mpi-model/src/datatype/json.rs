//! Reads a datatype from JSON, where it is either a name or an object with one constructor.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Datatype, Field, Order};

/// A derived datatype. `stride` and `displs` are in extents of `of`; other distances in bytes.
// An untagged enum would do without this copy, but its errors name no field.
#[derive(Deserialize)]
#[serde(remote = "Datatype", rename_all = "lowercase", deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema), schema(no_recursion))]
#[allow(dead_code)]
enum Constructor {
    Contiguous {
        count: i64,
        of: Box<Datatype>,
    },
    Vector {
        count: i64,
        blocklength: i64,
        stride: i64,
        of: Box<Datatype>,
    },
    Hvector {
        count: i64,
        blocklength: i64,
        #[serde(alias = "stride")]
        stride_bytes: i64,
        of: Box<Datatype>,
    },
    Indexed {
        blocklengths: Vec<i64>,
        #[serde(alias = "displacements")]
        displs: Vec<i64>,
        of: Box<Datatype>,
    },
    Hindexed {
        blocklengths: Vec<i64>,
        #[serde(alias = "displs", alias = "displacements")]
        offsets: Vec<i64>,
        of: Box<Datatype>,
    },
    Struct {
        fields: Vec<Field>,
    },
    Subarray {
        sizes: Vec<i64>,
        subsizes: Vec<i64>,
        starts: Vec<i64>,
        #[serde(default)]
        order: Order,
        of: Box<Datatype>,
    },
    Resized {
        #[serde(default)]
        lb: i64,
        extent: i64,
        of: Box<Datatype>,
    },
}

struct NameOrConstructor;

impl<'de> Visitor<'de> for NameOrConstructor {
    type Value = Datatype;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a type name such as "MPI_INT", or a constructor such as {"vector": {…}}"#)
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Datatype, E> {
        Datatype::named(name).map_err(|error| E::custom(error.message))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Datatype, A::Error> {
        let datatype = Constructor::deserialize(MapAccessDeserializer::new(&mut map))?;
        match map.next_key::<IgnoredAny>()? {
            None => Ok(datatype),
            Some(_) => Err(Error::custom(
                "A datatype has one constructor. Put the inner one under `of`.",
            )),
        }
    }
}

impl<'de> Deserialize<'de> for Datatype {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NameOrConstructor)
    }
}

#[cfg(feature = "schema")]
mod schema {
    use utoipa::openapi::{ObjectBuilder, OneOfBuilder, RefOr, Schema, Type};
    use utoipa::{PartialSchema, ToSchema};

    use super::{Constructor, Datatype, Field, Order};

    impl PartialSchema for Datatype {
        fn schema() -> RefOr<Schema> {
            let name = ObjectBuilder::new()
                .schema_type(Type::String)
                .description(Some(
                    "A predefined type, by its MPI, C, Fortran or NumPy name.",
                ))
                .examples(["MPI_INT"]);
            OneOfBuilder::new()
                .item(name)
                .item(Constructor::schema())
                .into()
        }
    }

    impl ToSchema for Datatype {
        fn schemas(schemas: &mut Vec<(String, RefOr<Schema>)>) {
            schemas.push((Field::name().into(), Field::schema()));
            schemas.push((Order::name().into(), Order::schema()));
        }
    }
}
