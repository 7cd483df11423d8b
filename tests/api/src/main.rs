//! Lists a crate's public items, one a line, from rustdoc's JSON. `.ci/api` runs it.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args_os()
        .nth(1)
        .ok_or("usage: linewire-api FILE.json")?;
    let api = public_api::Builder::from_rustdoc_json(json)
        .omit_blanket_impls(true)
        .build()?;
    api.items().for_each(|item| println!("{item}"));
    Ok(())
}
