//! Makes a route and its entry in the OpenAPI document from one declaration, so that they cannot differ.

use std::collections::HashMap;

use axum::{
    Extension, Json,
    body::to_bytes,
    extract::{FromRequestParts, Path, Request},
    http::Method,
    routing::{MethodFilter, get, on},
};
use decant_app::{Console, Routes, Rule, paths, refusal};
use decant_jobs::Error;
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use super::exchange::{Call, Input, Output, add_parameter};
use crate::web::body::MAX_REQUEST_BYTES;

pub struct Api {
    routes: Routes,
    /// Each with its path and its method in lower case.
    operations: Vec<(&'static str, String, Value)>,
    requests: SchemaGenerator,
    replies: SchemaGenerator,
}

/// Why a request was not carried out.
#[derive(serde::Serialize, JsonSchema)]
struct Problem {
    error: String,
}

impl Api {
    pub fn new(routes: Routes) -> Self {
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
        // A type that is both read and written has two schemas, so only those of replies have names.
        let requests =
            settings.clone().for_deserialize().with(|settings| settings.inline_subschemas = true).into_generator();
        Self { routes, operations: Vec::new(), requests, replies: settings.for_serialize().into_generator() }
    }

    /// `route` is a method and a path, such as `GET /jobs/{id}`.
    pub fn add<I: Input, O: Output, F>(
        mut self,
        route: &'static str,
        rule: Rule,
        summary: &str,
        work: fn(Call, I) -> F,
    ) -> Self
    where
        F: Future<Output = Result<O, Error>> + Send + 'static,
    {
        let (verb, path) = route.split_once(' ').expect("a route has a method and a path");
        let method = Method::from_bytes(verb.as_bytes()).expect("a route begins with a method");
        let filter = MethodFilter::try_from(method.clone()).expect("the method is a usual one");
        let handler = move |request: Request| async move {
            let answered = async {
                let (call, input) = read(request).await?;
                work(call, input).await.map(Output::respond)
            };
            answered.await.unwrap_or_else(|error| refusal(paths::API, &error))
        };
        self.routes = self.routes.add(method, &format!("{}{path}", paths::API), rule, on(filter, handler));

        let words = route.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut operation = json!({
            "operationId": Vec::from_iter(words).join("_").to_ascii_lowercase(),
            "summary": summary,
            "x-role": rule,
            "parameters": [],
            "responses": {
                "200": {"description": "Done", "content": O::describe(&mut self.replies)},
                "default": {"description": "Not done", "content": <Problem as Output>::describe(&mut self.replies)},
            },
        });
        for name in path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
            add_parameter(&mut operation, "path", name, true, &json!({"type": "string"}));
        }
        I::describe(&mut operation, &mut self.requests);
        self.operations.push((path, verb.to_ascii_lowercase(), operation));
        self
    }

    /// Names the filters of the list that was added last.
    pub fn filtered_by(mut self, names: &[&str]) -> Self {
        if let Some((_, _, operation)) = self.operations.last_mut() {
            for name in names.iter().chain(&["q", "sort", "page", "limit"]) {
                add_parameter(operation, "query", name, false, &json!({"type": "string"}));
            }
        }
        self
    }

    pub fn finish(mut self) -> Routes {
        let mut document = json!({
            "openapi": "3.1.0",
            "info": {"title": "Decant", "version": env!("CARGO_PKG_VERSION"), "license": {"name": env!("CARGO_PKG_LICENSE")}},
            "servers": [{"url": paths::at(paths::API)}],
            "security": [{"token": []}],
            "paths": {},
            "components": {
                "schemas": self.replies.take_definitions(true),
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
        });
        for (path, method, operation) in self.operations {
            document["paths"][path][method] = operation;
        }
        self.routes.add(Method::GET, &format!("{}/openapi.json", paths::API), Rule::Viewer, get(Json(document)))
    }
}

async fn read<I: Input>(request: Request) -> Result<(Call, I), Error> {
    let (mut parts, body) = request.into_parts();
    type Known = (Extension<Console>, Extension<decant_jobs::Caller>, Path<HashMap<String, String>>);
    let known = Known::from_request_parts(&mut parts, &()).await;
    let (Extension(console), Extension(caller), Path(params)) =
        known.map_err(|_| Error::Invalid("The path is not UTF-8 text.".to_owned()))?;
    let body = to_bytes(body, MAX_REQUEST_BYTES).await;
    let body = body.map_err(|_| Error::Invalid("The request is too large, or was cut off.".to_owned()))?;
    Ok((Call { engine: console.engine.clone(), console, caller, params }, I::read(&parts.uri, &body)?))
}
