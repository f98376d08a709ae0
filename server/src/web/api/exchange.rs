//! What an API route takes and gives. Each kind can be read or sent, and can describe itself.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Json,
    body::Bytes,
    extract,
    http::{Uri, header},
    response::{IntoResponse, Response},
};
use decant_app::Console;
use decant_jobs::{Caller, Engine, Error};
use decant_plan::{json_text, picture::Query, secrets::mask_text};
use schemars::{JsonSchema, SchemaGenerator};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// A request that the route's rule has admitted.
pub struct Call {
    pub engine: Arc<Engine>,
    pub console: Console,
    pub caller: Caller,
    pub params: HashMap<String, String>,
}

impl Call {
    /// A part of the route's path.
    pub fn param(&self, name: &str) -> &str {
        self.params.get(name).map_or("", String::as_str)
    }
}

pub trait Input: Sized + Send + 'static {
    fn read(uri: &Uri, body: &Bytes) -> Result<Self, Error>;

    /// Adds itself to an OpenAPI operation.
    fn describe(_operation: &mut Value, _schemas: &mut SchemaGenerator) {}
}

impl Input for () {
    fn read(_: &Uri, _: &Bytes) -> Result<Self, Error> {
        Ok(())
    }
}

pub struct Body<T>(pub T);

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for Body<T> {
    fn read(_: &Uri, body: &Bytes) -> Result<Self, Error> {
        parse(body).map(Self)
    }

    fn describe(operation: &mut Value, schemas: &mut SchemaGenerator) {
        operation["requestBody"] = json!({"content": {"application/json": {"schema": schemas.subschema_for::<T>()}}});
    }
}

/// Reads a body whatever its content type says. An empty one is an empty object.
pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    let value = if body.is_empty() {
        json!({})
    } else {
        json_text::parse(&String::from_utf8_lossy(body)).map_err(Error::Invalid)?
    };
    serde_json::from_value(value).map_err(|error| unreadable(&error.to_string()))
}

fn unreadable(why: &str) -> Error {
    Error::Invalid(format!("The request cannot be read: {}.", mask_text(why)))
}

fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T, Error> {
    extract::Query::try_from_uri(uri).map(|query| query.0).map_err(|error| unreadable(&crate::outbound::cause(&error)))
}

pub fn add_parameter(operation: &mut Value, place: &str, name: &str, required: bool, schema: &Value) {
    if let Some(parameters) = operation["parameters"].as_array_mut() {
        parameters.push(json!({"name": name, "in": place, "required": required, "schema": schema}));
    }
}

/// The query of a URL.
pub struct Filter<T>(pub T);

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for Filter<T> {
    fn read(uri: &Uri, _: &Bytes) -> Result<Self, Error> {
        query(uri).map(Self)
    }

    fn describe(operation: &mut Value, schemas: &mut SchemaGenerator) {
        let schema = schemas.subschema_for::<T>().to_value();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            add_parameter(operation, "query", name, required, property);
        }
    }
}

/// The filters of a list in a cluster's picture. Its route names them with `Api::filtered_by`.
impl Input for Query {
    fn read(uri: &Uri, _: &Bytes) -> Result<Self, Error> {
        query(uri)
    }
}

pub trait Output {
    fn respond(self) -> Response;

    /// The `content` of an OpenAPI response.
    fn describe(schemas: &mut SchemaGenerator) -> Value;
}

impl<T: Serialize + JsonSchema> Output for T {
    fn respond(self) -> Response {
        Json(self).into_response()
    }

    fn describe(schemas: &mut SchemaGenerator) -> Value {
        json!({"application/json": {"schema": schemas.subschema_for::<T>()}})
    }
}

/// A JSON document that a browser saves under this name.
pub struct Download<T>(pub String, pub T);

impl<T: Serialize + JsonSchema> Output for Download<T> {
    fn respond(self) -> Response {
        attachment("application/json", &self.0, json_text::pretty(&json!(self.1)) + "\n")
    }

    fn describe(schemas: &mut SchemaGenerator) -> Value {
        <T as Output>::describe(schemas)
    }
}

pub fn attachment(media_type: &'static str, name: &str, body: impl IntoResponse) -> Response {
    let disposition = format!("attachment; filename=\"{name}\"");
    ([(header::CONTENT_TYPE, media_type.to_owned()), (header::CONTENT_DISPOSITION, disposition)], body).into_response()
}
