//! What the compiler says of a handler that does not fit.

use std::process::Command;

/// Compiles `Server::new(..).CALL` against the library that this test was built with, or a newer
/// build of it, and returns the compiler's errors.
fn errors_of(call: &str) -> String {
    let test = std::env::current_exe().unwrap();
    let built = test.parent().unwrap();
    let library = (built.read_dir().unwrap().map(Result::unwrap))
        .filter(|file| {
            let name = file.file_name().into_string().unwrap();
            name.starts_with("liblinewire_mcp-") && name.ends_with(".rlib")
        })
        .max_by_key(|file| file.metadata().unwrap().modified().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let source = format!(
        r#"use linewire_mcp::{{Context, Server, Tool}};
        async fn later(_: (), _: Context) -> String {{ String::new() }}
        fn main() {{ let tool = Tool::new("t", "t"); Server::new("s", "1").{call}; }}"#
    );
    std::fs::write(folder.path().join("main.rs"), source).unwrap();
    let output = Command::new("rustc")
        .args([
            "main.rs",
            "--edition=2024",
            "--emit=metadata",
            "-Awarnings",
            "-L",
        ])
        .arg(built)
        .arg(format!(
            "--extern=linewire_mcp={}",
            library.unwrap().path().display()
        ))
        .current_dir(folder.path())
        .output();
    String::from_utf8(output.unwrap().stderr).unwrap()
}

#[test]
fn an_async_function_given_to_tool_is_pointed_to_async_tool() {
    let errors = errors_of("tool(tool, later)");
    assert!(errors.contains("add it with `async_tool`"), "{errors}");
    assert_eq!(errors_of("async_tool(tool, later)"), "");
}

#[test]
fn a_wrong_return_type_is_pointed_to_the_right_ones() {
    let errors = errors_of("tool(tool, |(), _| 12_u32)");
    assert!(errors.contains("a handler cannot return `u32`"), "{errors}");
    assert!(errors.contains("in `Structured`"), "{errors}");
}
