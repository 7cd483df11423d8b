//! Handlers that ask the client something. Each is written once, and is right in every revision.
//!
//! Elicitation is typed. Sampling and roots are deprecated, so they use the raw calls.

use linewire_mcp::{Answer, Context, Failure, InputRequired, Prompt, Server, Tool};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

type Text = Result<String, Failure>;

/// Asks for a `T`, and fails unless the user gives one.
fn require<T: DeserializeOwned + JsonSchema>(
    cx: &Context,
    key: &str,
    message: &str,
) -> Result<T, Failure> {
    match cx.elicit(key, message)? {
        Answer::Accepted(value) => Ok(value),
        Answer::Declined | Answer::Cancelled => Err("The user gave no answer.".into()),
    }
}

/// Gives the answer to one raw question, or else ends the handler with that question.
fn ask<'a>(cx: &'a Context, key: &str, method: &str, params: Value) -> Result<&'a Value, Failure> {
    let question = || {
        InputRequired::new()
            .with_request(key, method, params)
            .into()
    };
    cx.input(key).ok_or_else(question)
}

#[derive(Deserialize, JsonSchema)]
struct Name {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Color {
    color: String,
}

#[derive(Deserialize, JsonSchema)]
struct Subject {
    context: String,
}

fn greet((): (), cx: Context) -> Text {
    let Name { name } = require(&cx, "user_name", "What is your name?")?;
    Ok(format!("Hello, {name}!"))
}

fn interview((): (), cx: Context) -> Text {
    let Name { name } = require(&cx, "step1", "Step 1: What is your name?")?;
    let Color { color } = require(&cx, "step2", "Step 2: What is your favorite color?")?;
    Ok(format!("{name} likes {color}."))
}

fn prompt_with_subject((): (), cx: Context) -> Text {
    let Subject { context } = require(&cx, "user_context", "What context should the prompt use?")?;
    Ok(format!("Tell me about {context}."))
}

#[derive(Deserialize, JsonSchema)]
struct Message {
    /// What the user is shown.
    message: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[expect(dead_code, reason = "the fields are read by `Debug`")]
struct Account {
    /// The user's name.
    username: String,
    /// The user's email address.
    email: String,
}

fn sign_up(Message { message }: Message, cx: Context) -> Text {
    Ok(format!(
        "User response: {:?}",
        cx.elicit::<Account>("account", &message)?
    ))
}

/// A password must not pass through the client, so the user is sent to a page.
fn sign_in((): (), cx: Context) -> Text {
    let answer = cx.elicit_url(
        "page",
        "Sign in on this page.",
        "https://example.com/sign-in",
    )?;
    Ok(format!("User response: {answer:?}"))
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Active,
    Inactive,
    Pending,
}

/// The form shows each field's default.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Profile {
    name: String,
    age: u8,
    score: f64,
    status: Status,
    verified: bool,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            name: "John Doe".into(),
            age: 30,
            score: 95.5,
            status: Status::Active,
            verified: true,
        }
    }
}

fn fill_in_profile((): (), cx: Context) -> Text {
    let profile: Profile = require(&cx, "profile", "Check your profile.")?;
    Ok(format!(
        "Elicitation completed: action=accept, content={}",
        json!(profile)
    ))
}

/// A form with titled choices, which a Rust type cannot express, is written by hand.
fn choose((): (), cx: Context) -> Text {
    let options = ["option1", "option2", "option3"];
    let titled =
        [1, 2, 3].map(|n| json!({"const": format!("value{n}"), "title": format!("Choice {n}")}));
    let fields = json!({
        "untitledSingle": {"type": "string", "enum": options},
        "titledSingle": {"type": "string", "oneOf": titled},
        "legacyEnum": {"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
        "untitledMulti": {"type": "array", "items": {"type": "string", "enum": options}},
        "titledMulti": {"type": "array", "items": {"anyOf": titled}},
    });
    let answer = ask(
        &cx,
        "choices",
        "elicitation/create",
        form("Choose.", fields),
    )?;
    Ok(format!(
        "Elicitation completed: action={}, content={}",
        answer["action"], answer["content"]
    ))
}

fn form(message: &str, fields: Value) -> Value {
    json!({"message": message, "requestedSchema": {"type": "object", "properties": fields}})
}

fn sampling(prompt: &str) -> Value {
    let message = json!({"role": "user", "content": {"type": "text", "text": prompt}});
    json!({"messages": [message], "maxTokens": 100})
}

#[derive(Deserialize, JsonSchema)]
struct Sample {
    /// What the client's model is asked.
    prompt: String,
}

fn sample(Sample { prompt }: Sample, cx: Context) -> Text {
    let answer = ask(
        &cx,
        "capital_question",
        "sampling/createMessage",
        sampling(&prompt),
    )?;
    Ok(format!(
        "LLM response: {}",
        answer["content"]["text"].as_str().unwrap_or("no text")
    ))
}

fn ask_for_capital((): (), cx: Context) -> Text {
    let prompt = "What is the capital of France?".into();
    sample(Sample { prompt }, cx)
}

fn list_roots((): (), cx: Context) -> Text {
    Ok(format!(
        "Roots: {}",
        ask(&cx, "client_roots", "roots/list", json!({}))?["roots"]
    ))
}

/// The server seals the state, so a handler gets back only what it has given out.
fn confirm((): (), cx: Context) -> Text {
    if let (Some(state), Some(answer)) = (cx.input_state(), cx.input("confirm")) {
        return Ok(format!("{state}: {}", answer["content"]));
    }
    let form = form("Please confirm", json!({"ok": {"type": "boolean"}}));
    let question = InputRequired::new().with_request("confirm", "elicitation/create", form);
    Err(question.with_state("state-ok").into())
}

/// Asks, in one round, each question that the client has the capability for.
fn ask_all((): (), cx: Context) -> Text {
    let name = form("What is your name?", json!({"name": {"type": "string"}}));
    let questions = [
        ("elicitation", "user_name", "elicitation/create", name),
        (
            "sampling",
            "greeting",
            "sampling/createMessage",
            sampling("Generate a greeting"),
        ),
        ("roots", "client_roots", "roots/list", json!({})),
    ];
    let capabilities = cx.client_capabilities();
    let (mut open, mut answered) = (InputRequired::new(), Vec::new());
    for (capability, key, method, params) in questions {
        if cx.input(key).is_some() {
            answered.push(key);
        } else if capabilities.get(capability).is_some() {
            open = open.with_request(key, method, params);
        }
    }
    if open.requests().next().is_some() {
        return Err(open.into());
    }
    Ok(format!("Answered: {}", answered.join(", ")))
}

type Handler = fn((), Context) -> Text;

pub fn add_to(server: &Server) {
    let tools: [(&str, &str, Handler); 13] = [
        ("sign_in", "Asks the user to open a page", sign_in),
        (
            "test_input_required_result_elicitation",
            "Asks for a name",
            greet,
        ),
        ("test_streaming_elicitation", "Asks for a name", greet),
        (
            "test_input_required_result_multi_round",
            "Asks two questions in turn",
            interview,
        ),
        (
            "test_elicitation_sep1034_defaults",
            "Shows a form with defaults",
            fill_in_profile,
        ),
        (
            "test_elicitation_sep1330_enums",
            "Shows each kind of choice",
            choose,
        ),
        (
            "test_input_required_result_sampling",
            "Asks the client's model",
            ask_for_capital,
        ),
        (
            "test_missing_capability",
            "Needs the sampling capability",
            ask_for_capital,
        ),
        (
            "test_input_required_result_list_roots",
            "Lists the client's roots",
            list_roots,
        ),
        (
            "test_input_required_result_request_state",
            "Keeps a state between rounds",
            confirm,
        ),
        (
            "test_input_required_result_tampered_state",
            "Keeps a state between rounds",
            confirm,
        ),
        (
            "test_input_required_result_multiple_inputs",
            "Asks several questions at once",
            ask_all,
        ),
        (
            "test_input_required_result_capabilities",
            "Asks what the client can answer",
            ask_all,
        ),
    ];
    for (name, description, handler) in tools {
        server.tool(Tool::new(name, description), handler);
    }
    server
        .tool(
            Tool::new("test_elicitation", "Asks for an account"),
            sign_up,
        )
        .tool(
            Tool::new("test_sampling", "Asks the client's model"),
            sample,
        )
        .prompt(
            Prompt::new("test_input_required_result_prompt", "Asks for its subject"),
            prompt_with_subject,
        );
}
