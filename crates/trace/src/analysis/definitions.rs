//! Sites, datatypes and worlds. Each process numbers its own, and here those that are alike become one.

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use mpi_model::function::Function;
use mpi_model::{Contents, DecodedType, WorldId};
use rules::traced::{Site, SiteId};
use trace_format::WorldKey;

use super::source::{Source, Sources};

/// An index into the datatypes of all processes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TypeId(usize);

pub struct Definitions {
    pub sources: Sources,
    /// In order of id.
    pub sites: Vec<(Rc<Site>, Rc<Source>)>,
    site_ids: HashMap<(&'static str, String), SiteId>,
    types: Vec<Arc<DecodedType>>,
    type_ids: HashMap<Contents<TypeId>, TypeId>,
    pub worlds: HashMap<WorldKey, WorldId>,
}

impl Definitions {
    pub fn new(working_folder: PathBuf) -> Self {
        Self {
            sources: Sources::new(working_folder),
            sites: Vec::new(),
            site_ids: HashMap::new(),
            types: Vec::new(),
            type_ids: HashMap::new(),
            worlds: HashMap::from([(WorldKey::LAUNCHED, WorldId::LAUNCHED)]),
        }
    }

    pub fn site(&mut self, function: &'static Function, returns_to: Rc<Source>) -> Rc<Site> {
        let source = self.sources.call(function.name, returns_to);
        let (place, next) = (source.place.clone(), SiteId(self.sites.len() as u32));
        let id = *self
            .site_ids
            .entry((function.name, place.text.clone()))
            .or_insert(next);
        if id == next {
            self.sites.push((
                Rc::new(Site {
                    id,
                    function,
                    place,
                    callers: Vec::new(),
                }),
                source,
            ));
        }
        self.sites[id.0 as usize].0.clone()
    }

    pub fn define_type(&mut self, contents: Contents<TypeId>) -> TypeId {
        *self
            .type_ids
            .entry(contents)
            .or_insert_with_key(|contents| {
                let inner: Vec<&DecodedType> =
                    contents.of.iter().map(|id| &*self.types[id.0]).collect();
                self.types
                    .push(Arc::new(DecodedType::new(contents, &inner)));
                TypeId(self.types.len() - 1)
            })
    }

    pub fn datatype(&self, id: TypeId) -> Arc<DecodedType> {
        self.types[id.0].clone()
    }

    pub fn world(&mut self, key: WorldKey) -> WorldId {
        let next = WorldId(self.worlds.len() as u32);
        *self.worlds.entry(key).or_insert(next)
    }
}
