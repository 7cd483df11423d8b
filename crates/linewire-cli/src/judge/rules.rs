//! What a server's results and notifications must be like, in every revision.
//!
//! The source is each revision's schema page, such as
//! <https://modelcontextprotocol.io/specification/2026-07-28/schema>.

use linewire_mcp::Revision::{V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28};
use linewire_mcp::internal::{LOG_LEVELS, meta};

use super::shape::Shape::{self, *};
use super::shape::{Member, optional, required};

const OBJECT: Shape = Object(&[]);
const ROLE: Shape = Word(&["user", "assistant"]);
const META: &[Member] = &[optional("_meta", OBJECT).since(V2025_06_18)];

const NAMED: &[Member] = &[
    required("name", Text),
    optional("title", Text).since(V2025_06_18),
];

const DESCRIBED: &[Member] = &[optional("description", Text)];

const ICON: Shape = Object(&[&[
    required("src", Uri),
    optional("mimeType", Text),
    optional("sizes", List(&Text)),
    optional("theme", Word(&["light", "dark"])),
]]);

const ICONS: &[Member] = &[optional("icons", List(&ICON)).since(V2025_11_25)];

const ANNOTATIONS: Shape = Object(&[&[
    optional("audience", List(&ROLE)),
    optional("priority", Fraction),
    optional("lastModified", Timestamp).since(V2025_06_18),
]]);

const ANNOTATED: &[Member] = &[optional("annotations", ANNOTATIONS)];

const IMPLEMENTATION: Shape = Object(&[
    NAMED,
    ICONS,
    &[
        required("version", Text),
        optional("description", Text).since(V2025_11_25),
        optional("websiteUrl", Uri).since(V2025_11_25),
    ],
]);

const LIST_CHANGED: &[Member] = &[optional("listChanged", Boolean)];

const CAPABILITIES: Shape = Object(&[&[
    optional("tools", Object(&[LIST_CHANGED])),
    optional("prompts", Object(&[LIST_CHANGED])),
    optional(
        "resources",
        Object(&[LIST_CHANGED, &[optional("subscribe", Boolean)]]),
    ),
    optional("logging", OBJECT),
    optional("completions", OBJECT).since(V2025_03_26),
    optional("experimental", Map(&OBJECT)),
    optional("tasks", OBJECT)
        .since(V2025_11_25)
        .until(V2025_11_25),
    optional("extensions", Map(&OBJECT)).since(V2026_07_28),
]]);

const INTRODUCTION: &[Member] = &[
    required("capabilities", CAPABILITIES),
    optional("instructions", Text),
];

const DIALECT: &[Member] = &[optional("$schema", Text).since(V2025_11_25)];

const OBJECT_SCHEMA: Shape = Object(&[
    DIALECT,
    &[
        required("type", Word(&["object"])),
        optional("properties", Map(&OBJECT)).until(V2025_11_25),
        optional("required", List(&Text)).until(V2025_11_25),
    ],
]);

const TOOL_ANNOTATIONS: Shape = Object(&[&[
    optional("title", Text),
    optional("readOnlyHint", Boolean),
    optional("destructiveHint", Boolean),
    optional("idempotentHint", Boolean),
    optional("openWorldHint", Boolean),
]]);

const EXECUTION: Shape = Object(&[&[optional(
    "taskSupport",
    Word(&["forbidden", "optional", "required"]),
)]]);

const TOOL: Shape = Object(&[
    NAMED,
    DESCRIBED,
    ICONS,
    META,
    &[
        required("inputSchema", OBJECT_SCHEMA),
        optional("outputSchema", OBJECT_SCHEMA)
            .since(V2025_06_18)
            .until(V2025_11_25),
        optional("outputSchema", Object(&[DIALECT])).since(V2026_07_28),
        optional("annotations", TOOL_ANNOTATIONS).since(V2025_03_26),
        optional("execution", EXECUTION)
            .since(V2025_11_25)
            .until(V2025_11_25),
    ],
]);

const ARGUMENT: Shape = Object(&[NAMED, DESCRIBED, &[optional("required", Boolean)]]);
const PROMPT: Shape = Object(&[
    NAMED,
    DESCRIBED,
    ICONS,
    META,
    &[optional("arguments", List(&ARGUMENT))],
]);

const LOCATED: &[Member] = &[required("uri", Uri), optional("mimeType", Text)];
const RESOURCE: Shape = Object(&[
    NAMED,
    DESCRIBED,
    ICONS,
    META,
    ANNOTATED,
    LOCATED,
    &[optional("size", Integer)],
]);

const TEMPLATED: &[Member] = &[required("uriTemplate", Text), optional("mimeType", Text)];
const TEMPLATE: Shape = Object(&[NAMED, DESCRIBED, ICONS, META, ANNOTATED, TEMPLATED]);

const TEXT: &[Member] = &[required("text", Text)];
const BLOB: Shape = Object(&[LOCATED, META, &[required("blob", Base64)]]);
const CONTENTS: Shape = Either("blob", &BLOB, &Object(&[LOCATED, META, TEXT]));

const MEDIA: Shape = Object(&[
    META,
    ANNOTATED,
    &[required("data", Base64), required("mimeType", Text)],
]);

const BLOCK: Shape = Tagged(
    "type",
    &[
        required("text", Object(&[META, ANNOTATED, TEXT])),
        required("image", MEDIA),
        required("audio", MEDIA).since(V2025_03_26),
        required(
            "resource",
            Object(&[META, ANNOTATED, &[required("resource", CONTENTS)]]),
        ),
        required("resource_link", RESOURCE).since(V2025_06_18),
    ],
);

const PROMPT_MESSAGE: Shape = Object(&[&[required("role", ROLE), required("content", BLOCK)]]);

const COMPLETION: Shape = Object(&[&[
    required("values", ShortList(100, &Text)),
    optional("total", Integer),
    optional("hasMore", Boolean),
]]);

/// What every result has.
const RESULT: &[Member] = &[
    optional("_meta", OBJECT).until(V2025_11_25),
    optional(
        "_meta",
        Object(&[&[optional(meta::SERVER_INFO, IMPLEMENTATION)]]),
    )
    .since(V2026_07_28),
    required("resultType", Word(&["complete"])).since(V2026_07_28),
];

const CACHEABLE: &[Member] = &[
    required("ttlMs", Count).since(V2026_07_28),
    required("cacheScope", Word(&["public", "private"])).since(V2026_07_28),
];

const PAGE: &[Member] = &[optional("nextCursor", Text)];

const INITIALIZE: &[Member] = &[
    required("protocolVersion", Text),
    required("serverInfo", IMPLEMENTATION),
];

const TOOL_RESULT: &[Member] = &[
    required("content", List(&BLOCK)),
    optional("isError", Boolean),
    optional("structuredContent", OBJECT)
        .since(V2025_06_18)
        .until(V2025_11_25),
];

/// The result of each method that a client sends.
#[rustfmt::skip]
pub const RESULTS: &[Member] = &[
    required("initialize", Object(&[RESULT, INTRODUCTION, INITIALIZE])).until(V2025_11_25),
    required("server/discover", Object(&[RESULT, CACHEABLE, INTRODUCTION, &[required("supportedVersions", List(&Text))]])).since(V2026_07_28),
    required("tools/list", Object(&[RESULT, CACHEABLE, PAGE, &[required("tools", List(&TOOL))]])),
    required("tools/call", Object(&[RESULT, TOOL_RESULT])),
    required("prompts/list", Object(&[RESULT, CACHEABLE, PAGE, &[required("prompts", List(&PROMPT))]])),
    required("prompts/get", Object(&[RESULT, DESCRIBED, &[required("messages", List(&PROMPT_MESSAGE))]])),
    required("resources/list", Object(&[RESULT, CACHEABLE, PAGE, &[required("resources", List(&RESOURCE))]])),
    required("resources/templates/list", Object(&[RESULT, CACHEABLE, PAGE, &[required("resourceTemplates", List(&TEMPLATE))]])),
    required("resources/read", Object(&[RESULT, CACHEABLE, &[required("contents", List(&CONTENTS))]])),
    required("completion/complete", Object(&[RESULT, &[required("completion", COMPLETION)]])),
    required("subscriptions/listen", Object(&[RESULT])).since(V2026_07_28),
    required("resources/subscribe", Object(&[RESULT])).until(V2025_11_25),
    required("resources/unsubscribe", Object(&[RESULT])).until(V2025_11_25),
    required("logging/setLevel", Object(&[RESULT])).until(V2025_11_25),
    required("ping", Object(&[RESULT])).until(V2025_11_25),
];

const FORM_FIELD: Shape = Object(&[&[required(
    "type",
    Word(&["string", "number", "integer", "boolean", "array"]),
)]]);

const FORM_SCHEMA: Shape = Object(&[&[
    required("type", Word(&["object"])),
    required("properties", Map(&FORM_FIELD)),
    optional("required", List(&Text)),
]]);

const FORM_ELICITATION: Shape = Object(&[&[
    optional("mode", Word(&["form"])),
    required("message", Text),
    required("requestedSchema", FORM_SCHEMA),
]]);

const URL_ELICITATION: Shape = Object(&[&[
    required("mode", Word(&["url"])),
    required("message", Text),
    required("url", Uri),
]]);

const ELICITATION: Shape = Either("url", &URL_ELICITATION, &FORM_ELICITATION);

const SAMPLING: Shape = Object(&[&[
    required(
        "messages",
        List(&Object(&[&[
            required("role", ROLE),
            required("content", Any),
        ]])),
    ),
    required("maxTokens", Integer),
    optional("systemPrompt", Text),
    optional("tools", List(&TOOL)),
]]);

const INPUT_REQUEST: Shape = Tagged(
    "method",
    &[
        required(
            "elicitation/create",
            Object(&[&[required("params", ELICITATION)]]),
        ),
        required(
            "sampling/createMessage",
            Object(&[&[required("params", SAMPLING)]]),
        ),
        required("roots/list", Object(&[&[optional("params", OBJECT)]])),
    ],
);

/// A result that asks the client for input.
pub const INPUT_REQUIRED: Shape = Object(&[&[
    optional("_meta", OBJECT),
    optional("inputRequests", Map(&INPUT_REQUEST)),
    optional("requestState", Text),
]]);

const PROGRESS: Shape = Object(&[&[
    required("progressToken", Id),
    required("progress", Number),
    optional("total", Number),
    optional("message", Text).since(V2025_03_26),
]]);

const LOG: Shape = Object(&[&[
    required("level", Word(&LOG_LEVELS)),
    required("data", Any),
    optional("logger", Text),
]]);

const FILTER: Shape = Object(&[&[
    optional("toolsListChanged", Boolean),
    optional("promptsListChanged", Boolean),
    optional("resourcesListChanged", Boolean),
    optional("resourceSubscriptions", List(&Text)),
]]);

/// The params of each notification that has any.
#[rustfmt::skip]
pub const NOTIFICATIONS: &[Member] = &[
    required("notifications/progress", PROGRESS),
    required("notifications/message", LOG),
    required("notifications/resources/updated", Object(&[&[required("uri", Uri)]])),
    required("notifications/subscriptions/acknowledged", Object(&[&[required("notifications", FILTER)]])).since(V2026_07_28),
];
