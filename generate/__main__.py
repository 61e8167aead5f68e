from generate import derive_fields, derived
from podmend.kinds.registry import KINDS
from podmend.local.control_plane import control_plane

with control_plane([]) as plane:
    derived.FIELDS.write_text(derive_fields.render(derive_fields.derive(plane)))
# The rendered chart needs the chart's own files first.
for path, text in derived.chart_files(list(KINDS.values())).items():
    path.write_text(text)
for path, text in derived.files().items():
    path.write_text(text)
