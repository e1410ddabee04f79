//! Which modules of a crate use which of their siblings, and what is wrong with that.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use super::modules::{Modules, Names};

/// What a path leads to.
enum Target {
    Module(Names),
    Item,
}

/// Follows paths through `use` and re-exports.
struct Resolver<'a> {
    modules: &'a Modules,
    /// The modules that the path has led through.
    passed: BTreeSet<Names>,
    /// The names that are being looked up. `pub use name;` would otherwise lead to itself.
    open: Vec<Names>,
}

impl Resolver<'_> {
    /// Nothing, if the path leads out of the crate.
    fn follow(&mut self, from: &[String], path: &[String]) -> Option<Target> {
        let mut module = from.to_vec();
        for name in path {
            match name.as_str() {
                "crate" => module.clear(),
                "self" => {}
                "super" => drop(module.pop()),
                _ => match self.look_up(&module, name)? {
                    Target::Module(found) => module = found,
                    Target::Item => return Some(Target::Item),
                },
            }
            self.passed.insert(module.clone());
        }
        Some(Target::Module(module))
    }

    fn look_up(&mut self, within: &[String], name: &str) -> Option<Target> {
        let (module, whole) = (self.modules.get(within)?, [within, &[name.into()]].concat());
        if self.modules.contains_key(&whole) {
            return Some(Target::Module(whole));
        } else if module.items.contains(name) {
            return Some(Target::Item);
        } else if self.open.contains(&whole) {
            return None;
        }
        self.open.push(whole);
        let found = match module.imports.get(name) {
            Some(path) => self.follow(within, path),
            None => module.globs.iter().find_map(|glob| {
                // A glob that lacks the name has not been passed through.
                let before = self.passed.clone();
                self.follow(within, &[&glob[..], &[name.into()]].concat()).or_else(|| {
                    self.passed = before;
                    None
                })
            }),
        };
        self.open.pop();
        found
    }
}

/// For each module, the siblings that it or its children use, with the first line in each file that does.
pub struct Imports(BTreeMap<Names, BTreeMap<Names, BTreeMap<String, usize>>>);

impl Imports {
    /// Files are named from the folder `top`.
    pub fn of(modules: &Modules, top: &Path) -> Self {
        let mut imports = Self(modules.keys().map(|module| (module.clone(), BTreeMap::new())).collect());
        for (user, module) in modules {
            for mention in &module.mentions {
                let mut resolver = Resolver { modules, passed: BTreeSet::new(), open: Vec::new() };
                resolver.follow(user, &mention.names);
                for used in &resolver.passed {
                    // The two are inside a pair of siblings, unless one is inside the other.
                    let Some(fork) = user.iter().zip(used).position(|(a, b)| a != b) else { continue };
                    let lines =
                        imports.0.entry(user[..=fork].into()).or_default().entry(used[..=fork].into());
                    let file = mention.file.strip_prefix(top).unwrap_or(&mention.file);
                    lines.or_default().entry(file.display().to_string()).or_insert(mention.line);
                }
            }
        }
        imports
    }

    fn pairs(&self) -> impl Iterator<Item = (&Names, &Names)> {
        self.0.iter().flat_map(|(user, used)| used.keys().map(move |used| (user, used)))
    }

    fn describe(&self, user: &Names, used: &Names) -> String {
        let lines: Vec<_> = self.0[user][used].iter().map(|(file, line)| format!("{file}:{line}")).collect();
        format!("{} uses {} at {}", user.join("::"), used.join("::"), lines.join(", "))
    }

    /// The modules on a shortest chain of imports, with both ends.
    fn chain<'a>(&'a self, from: &'a Names, to: &Names) -> Option<Vec<&'a Names>> {
        let (mut chains, mut seen) = (VecDeque::from([vec![from]]), BTreeSet::from([from]));
        while let Some(chain) = chains.pop_front() {
            let last = *chain.last()?;
            if last == to {
                return Some(chain);
            }
            let unseen = self.0[last].keys().filter(|next| seen.insert(next));
            chains.extend(unseen.map(|next| [&chain[..], &[next]].concat()));
        }
        None
    }

    /// A shortest circle through each import that lies on one.
    pub fn circles(&self) -> Vec<String> {
        let circles = self.pairs().filter_map(|(user, used)| {
            let mut circle = self.chain(used, user)?;
            let first = (0..circle.len()).min_by_key(|&i| circle[i])?;
            circle.rotate_left(first);
            circle.push(circle[0]);
            Some((circle.len(), circle))
        });
        let describe = |(_, circle): (usize, Vec<&Names>)| {
            let names: Vec<_> = circle.iter().map(|module| module.join("::")).collect();
            let steps: Vec<_> = circle.windows(2).map(|pair| self.describe(pair[0], pair[1])).collect();
            format!("the imports go in a circle, {}\n    {}", names.join(" → "), steps.join("\n    "))
        };
        circles.collect::<BTreeSet<_>>().into_iter().map(describe).collect()
    }

    /// The top-level modules that are not in this order, or that use a later one.
    pub fn out_of_order(&self, order: &[&str]) -> Vec<String> {
        let place = |module: &Names| order.iter().position(|name| module[..] == [*name]);
        let strays = self.0.keys().filter(|module| module.len() == 1 && place(module).is_none());
        let backward =
            self.pairs().filter(|(user, used)| place(user).is_some_and(|own| Some(own) < place(used)));
        strays
            .map(|module| format!("the module {} has no place in the order {}", module[0], order.join(" < ")))
            .chain(
                backward
                    .map(|(user, used)| format!("a module uses a later one: {}", self.describe(user, used))),
            )
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stack::modules::read;

    fn imports(files: &[(&str, &str)]) -> Imports {
        let top = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = top.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        Imports::of(&read(&top.path().join("lib.rs")).unwrap(), top.path())
    }

    /// The circles of a crate in which `b` uses `a`, and `a` has this text.
    fn circles(a: &str) -> Vec<String> {
        let root = "mod a; mod b; mod c; pub use b::B as Renamed; pub use c::*; pub use b::*; pub use serde; struct Root;";
        let b = [
            ("b/mod.rs", "mod inner; pub use inner::B;"),
            ("b/inner.rs", "use crate::a::A;\npub struct B(A);"),
        ];
        imports(&[("lib.rs", root), ("a.rs", a), ("c.rs", "pub struct C;"), b[0], b[1]]).circles()
    }

    #[test]
    fn a_circle_is_named_with_its_lines() {
        let named =
            "the imports go in a circle, a → b → a\n    a uses b at a.rs:3\n    b uses a at b/inner.rs:1";
        assert_eq!(circles("pub struct A;\n\nuse crate::b::B;"), [named]);
    }

    #[test]
    fn every_way_to_name_a_sibling_counts() {
        for a in [
            "use super::{C, b::{self}};",
            "use crate::Renamed;",
            "use crate::B;",
            "use crate::b::*;",
            "use crate as top; type T = top::B;",
            "fn f() { use crate::B; }",
            "fn f() -> Vec<self::super::B> { Vec::new() }",
            "fn f() { assert!(matches!(1, crate::B::ONE)); }",
            "#[cfg(not(test))] mod inline { impl super::super::B {} }",
        ] {
            assert_eq!(circles(a).len(), 1, "{a}");
        }
    }

    #[test]
    fn tests_comments_and_other_crates_do_not_count() {
        for a in [
            "use crate::{C, Root, serde}; use other::b::B;",
            "/// See [`crate::B`].\nconst NAME: &str = \"crate::B\";",
            "#[cfg(test)] mod tests { use crate::B; }",
            "#[test] fn f() { crate::B::new(); }",
            "impl A { #[cfg(test)] fn f(_: crate::B) {} }",
        ] {
            assert_eq!(circles(a), [""; 0], "{a}");
        }
    }

    #[test]
    fn circles_are_found_in_folders_and_in_files_that_features_choose() {
        let found = imports(&[
            ("lib.rs", "mod f;"),
            (
                "f/mod.rs",
                "mod x; mod y; #[cfg_attr(not(feature = \"z\"), path = \"no_z.rs\")] mod z; use y::Y;",
            ),
            ("f/x.rs", "use super::Y;"),
            ("f/y.rs", "pub struct Y(crate::f::z::Z);"),
            ("f/z.rs", "pub struct Z;"),
            ("f/no_z.rs", "pub use super::x::Z;"),
        ])
        .circles();
        assert!(found.len() == 1 && found[0].contains("f::x → f::y → f::z → f::x"), "{found:?}");
    }

    #[test]
    fn every_breach_of_an_order_is_reported() {
        let root = "mod a { use crate::{b, c}; } mod b {} mod c { use crate::b; } mod stray {}";
        let imports = imports(&[("lib.rs", root)]);
        assert_eq!(imports.out_of_order(&["b", "c", "a", "stray"]), [""; 0]);
        assert_eq!(
            imports.out_of_order(&["a", "b", "c"]),
            [
                "the module stray has no place in the order a < b < c",
                "a module uses a later one: a uses b at lib.rs:1",
                "a module uses a later one: a uses c at lib.rs:1",
            ]
        );
    }
}
