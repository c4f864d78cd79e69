//! What the guard declares to a server as its client. It follows from the entry alone, so that the
//! manifest cannot depend on who the real client is.

use serde_json::json;
use url::Url;

use crate::base::json::ObjectWriter;
use crate::mcp::protocol::{IDENTITY, Revision, meta};
use crate::policy::mounts;
use crate::policy::spec::Spec;

pub struct Capabilities {
    /// The JSON object that is declared.
    pub declared: String,
    /// The result of `roots/list`, if the entry grants it.
    pub roots: Option<String>,
    pub elicitation: bool,
}

impl Capabilities {
    pub fn of(spec: &Spec) -> Self {
        let (has_roots, elicitation) = (spec.entry.roots, spec.entry.elicitation);
        let declared = ObjectWriter::new()
            .optional("roots", has_roots.then_some("{}"))
            .optional("elicitation", elicitation.then_some(r#"{"form":{}}"#))
            .finish();
        let roots = has_roots.then(|| {
            let roots = mounts::resolved(spec).into_iter().filter(|(mount, _)| !mount.is_file());
            let roots = roots.filter_map(|(folder, _)| {
                Some(json!({"uri": Url::from_file_path(&folder).ok()?, "name": folder.file_name()?.to_str()?}))
            });
            json!({"roots": Vec::from_iter(roots)}).to_string()
        });
        Self { declared, roots, elicitation }
    }

    /// Finishes a request's params with its `_meta`, which in the modern era declares them.
    pub fn params(
        &self,
        mut fields: ObjectWriter,
        mut envelope: ObjectWriter,
        is_modern: bool,
    ) -> String {
        if is_modern {
            envelope
                .string(meta::VERSION, Revision::MODERN.name())
                .json(meta::CLIENT_CAPABILITIES, &self.declared)
                .json(meta::CLIENT_INFO, IDENTITY);
        }
        if !envelope.is_empty() {
            fields.json("_meta", &envelope.finish());
        }
        fields.finish()
    }
}
