//! The modules of a crate and the paths that each one names, read from its source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Attribute, Ident, ImplItem, Item, ItemMod, Stmt, UseTree};

/// The names in a path. Those of a module count from the crate's root.
pub type Names = Vec<String>;

/// A path in the source.
pub struct Mention {
    pub names: Names,
    pub file: PathBuf,
    pub line: usize,
}

#[derive(Default)]
pub struct Module {
    /// The path behind each name that `use` brings in.
    pub imports: BTreeMap<String, Names>,
    /// The paths before each `::*`.
    pub globs: Vec<Names>,
    /// The names of its own items.
    pub items: BTreeSet<String>,
    pub mentions: Vec<Mention>,
}

/// Every module of a crate, without the code that only its tests have.
pub type Modules = BTreeMap<Names, Module>;

/// Reads the crate whose `lib.rs` or `main.rs` this is.
pub fn read(root: &Path) -> Result<Modules> {
    let mut modules = Modules::new();
    read_file(&mut modules, &[], root, root.parent().unwrap_or(root))?;
    Ok(modules)
}

/// `folder` holds the files of the module's children.
fn read_file(modules: &mut Modules, names: &[String], file: &Path, folder: &Path) -> Result<()> {
    let parse = || anyhow::Ok(syn::parse_file(&std::fs::read_to_string(file)?)?);
    let source = parse().with_context(|| format!("cannot read {}", file.display()))?;
    let items = if is_for_tests(&source.attrs) { &[][..] } else { &source.items };
    read_items(modules, names, items, file, folder)
}

fn read_items(
    modules: &mut Modules,
    names: &[String],
    items: &[Item],
    file: &Path,
    folder: &Path,
) -> Result<()> {
    let mut reader = Reader { module: modules.entry(names.into()).or_default(), file, children: Vec::new() };
    items.iter().for_each(|item| reader.visit_item(item));
    for child in reader.children {
        let name = child.ident.to_string();
        let (names, inner) = ([names, std::slice::from_ref(&name)].concat(), folder.join(&name));
        if let Some((_, items)) = &child.content {
            read_items(modules, &names, items, file, &inner)?;
            continue;
        }
        // Features may choose between several files for one module, and all of them count.
        let usual =
            [inner.with_extension("rs"), inner.join("mod.rs")].into_iter().filter(|file| file.exists());
        let named = child.attrs.iter().filter_map(named_file).map(|name| file.with_file_name(name));
        usual.chain(named).try_for_each(|file| read_file(modules, &names, &file, &inner))?;
    }
    Ok(())
}

/// An attribute's text, without spaces.
fn text(attribute: &Attribute) -> String {
    attribute.meta.to_token_stream().to_string().replace(' ', "")
}

/// The file in `#[path = "…"]`, also under `cfg_attr`.
fn named_file(attribute: &Attribute) -> Option<String> {
    let text = text(attribute);
    let rest = text
        .strip_prefix("path=\"")
        .or_else(|| Some(text.strip_prefix("cfg_attr(")?.split_once(",path=\"")?.1))?;
    Some(rest.split_once('"')?.0.into())
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes
        .iter()
        .map(text)
        .any(|text| text == "test" || text == "cfg(test)" || text.starts_with("cfg(all(test,"))
}

/// Whether the attributes that open this piece of syntax keep it for tests.
fn opens_for_tests(syntax: &impl ToTokens) -> bool {
    let opening = |input: syn::parse::ParseStream| {
        Ok((input.call(Attribute::parse_outer)?, input.parse::<TokenStream>()?))
    };
    syn::parse::Parser::parse2(opening, syntax.to_token_stream())
        .is_ok_and(|(attributes, _)| is_for_tests(&attributes))
}

struct Reader<'a, 'source> {
    module: &'a mut Module,
    file: &'a Path,
    children: Vec<&'source ItemMod>,
}

impl Reader<'_, '_> {
    fn mention(&mut self, path: &[&Ident]) -> Names {
        let names: Names = path.iter().map(ToString::to_string).collect();
        let line = path.last().map_or(0, |name| name.span().start().line);
        self.module.mentions.push(Mention { names: names.clone(), file: self.file.into(), line });
        names
    }

    fn import(&mut self, prefix: &[&Ident], tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Path(path) => return self.import(&[prefix, &[&path.ident]].concat(), &path.tree),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.import(prefix, tree)),
            UseTree::Glob(_) => {
                let names = self.mention(prefix);
                return self.module.globs.push(names);
            }
            UseTree::Name(name) if name.ident == "self" => {
                (&name.ident, *prefix.last().unwrap_or(&&name.ident))
            }
            UseTree::Name(name) => (&name.ident, &name.ident),
            UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        let names = self.mention(&[prefix, &[name]].concat());
        self.module.imports.insert(alias.to_string(), names);
    }
}

impl<'source> Visit<'source> for Reader<'_, 'source> {
    fn visit_item(&mut self, item: &'source Item) {
        let name = match item {
            _ if opens_for_tests(item) => return,
            Item::Mod(child) => return self.children.push(child),
            Item::Use(import) => return self.import(&[], &import.tree),
            Item::Const(item) => Some(&item.ident),
            Item::Enum(item) => Some(&item.ident),
            Item::Fn(item) => Some(&item.sig.ident),
            Item::Static(item) => Some(&item.ident),
            Item::Struct(item) => Some(&item.ident),
            Item::Trait(item) => Some(&item.ident),
            Item::Type(item) => Some(&item.ident),
            _ => None,
        };
        self.module.items.extend(name.map(Ident::to_string));
        visit::visit_item(self, item);
    }

    fn visit_impl_item(&mut self, item: &'source ImplItem) {
        if !opens_for_tests(item) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_stmt(&mut self, statement: &'source Stmt) {
        if !opens_for_tests(statement) {
            visit::visit_stmt(self, statement);
        }
    }

    /// `pub(in crate::a)` imports nothing.
    fn visit_visibility(&mut self, _: &'source syn::Visibility) {}

    fn visit_path(&mut self, path: &'source syn::Path) {
        if path.segments.len() > 1 {
            self.mention(&path.segments.iter().map(|segment| &segment.ident).collect::<Vec<_>>());
        }
        visit::visit_path(self, path);
    }

    /// The arguments of a macro are not parsed, so any names that `::` joins count as a path.
    fn visit_token_stream(&mut self, tokens: &'source TokenStream) {
        let mut streams = vec![tokens.clone()];
        while let Some(stream) = streams.pop() {
            let (mut paths, mut colons) = (Vec::<Vec<Ident>>::new(), 0);
            for token in stream {
                let is_colon = matches!(&token, TokenTree::Punct(sign) if sign.as_char() == ':');
                match (token, paths.last_mut()) {
                    (TokenTree::Ident(name), Some(path)) if colons == 2 => path.push(name),
                    (TokenTree::Ident(name), _) => paths.push(vec![name]),
                    (TokenTree::Group(group), _) => streams.push(group.stream()),
                    _ => {}
                }
                colons = if is_colon { colons + 1 } else { 0 };
            }
            for path in paths.iter().filter(|path| path.len() > 1) {
                self.mention(&path.iter().collect::<Vec<_>>());
            }
        }
    }
}
