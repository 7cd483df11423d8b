//! The test server's results, with nearly every optional member filled in.

use serde_json::{Value, json};

use super::output::{fault, has};

pub const MODERN: &str = "2026-07-28";

/// The result of a method, for a server without a fault.
pub fn sound_result(method: &str, params: &Value, is_modern: bool) -> Option<Value> {
    let annotations =
        json!({"audience": ["user"], "priority": 0.5, "lastModified": "2025-01-12T15:00:58+02:00"});
    let icons = json!([{"src": "data:image/png;base64,AAAA", "sizes": ["48x48"], "theme": "dark"}]);
    let info = json!({"name": "faulty", "version": "1", "title": "Faulty", "icons": icons});
    let capabilities = json!({"tools": {"listChanged": true}, "prompts": {}, "logging": {},
        "resources": {"subscribe": true}, "completions": {}});
    let resource = json!({"uri": "test://a", "name": "a", "size": 1, "annotations": annotations});
    let text = json!({"type": "text", "text": "done", "annotations": annotations, "_meta": {}});
    let mut result = match method {
        "initialize" => {
            json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": info})
        }
        "server/discover" => json!({"supportedVersions": [MODERN], "capabilities": capabilities,
            "instructions": "None.", "_meta": {"io.modelcontextprotocol/serverInfo": info}}),
        "tools/list" if params["cursor"].is_null() => json!({"nextCursor": "2", "tools": [{
            "name": "sleep", "description": "Waits", "icons": icons, "annotations": {"readOnlyHint": true},
            "inputSchema": {"type": "object", "properties": {"ms": {"type": "integer"}}, "required": ["ms"]},
            "outputSchema": {"type": "object", "properties": {"slept": {"type": "integer"}}, "required": ["slept"]},
        }]}),
        "tools/list" => json!({"tools": [{"name": "ask", "inputSchema": {"type": "object"}}]}),
        "tools/call" => json!({"isError": false, "structuredContent": {"slept": 1}, "content": [
            text,
            {"type": "image", "data": "AAAA", "mimeType": "image/png"},
            {"type": "resource", "resource": {"uri": "test://a", "blob": "AA=="}},
            {"type": "resource_link", "uri": "test://a", "name": "a"},
            {"type": "audio", "data": "", "mimeType": "audio/wav"},
        ]}),
        "prompts/list" => {
            json!({"prompts": [{"name": "greet", "arguments": [{"name": "who", "required": true}]}]})
        }
        "prompts/get" => {
            json!({"description": "Hello", "messages": [{"role": "user", "content": text}]})
        }
        "resources/list" => json!({"resources": [resource]}),
        "resources/templates/list" => {
            json!({"resourceTemplates": [{"uriTemplate": "test://{x}", "name": "x"}]})
        }
        "resources/read" => {
            json!({"contents": [{"uri": "test://a", "mimeType": "text/plain", "text": "a"}]})
        }
        "completion/complete" => {
            json!({"completion": {"values": ["Ada"], "total": 1, "hasMore": false}})
        }
        "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe" => json!({}),
        _ => return None,
    };
    if is_modern {
        result["resultType"] = json!("complete");
        if method.ends_with("/list") || matches!(method, "server/discover" | "resources/read") {
            (result["ttlMs"], result["cacheScope"]) = (json!(0), json!("public"));
        }
    }
    Some(result)
}

/// The result with any fault of the form `METHOD POINTER JSON` planted in it. `-` in place of the
/// JSON removes the member, and `METHOD#2` is the second page of a list.
pub fn result(method: &str, params: &Value, is_modern: bool) -> Option<Value> {
    let mut result = sound_result(method, params, is_modern)?;
    let page = if params["cursor"].is_null() { "" } else { "#2" };
    if let [target, pointer, value] = fault().splitn(3, ' ').collect::<Vec<_>>()[..]
        && target == format!("{method}{page}")
    {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        let parent = result.pointer_mut(parent).unwrap().as_object_mut().unwrap();
        match value {
            "-" => parent.remove(key),
            _ => parent.insert(key.to_owned(), serde_json::from_str(value).unwrap()),
        };
    }
    if has("deep-schema") && method == "tools/list" {
        let wrap = |inner| json!({"type": "object", "properties": {"a": inner}});
        result["tools"][0]["inputSchema"] =
            (0..150).fold(json!({"type": "string"}), |inner, _| wrap(inner));
    }
    Some(result)
}
