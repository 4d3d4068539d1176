-- Objects and their versions, for people.

CREATE OR REPLACE VIEW fleet.kinds AS
SELECT kind, api_group, kind_name, table_name, served ->> 'plural' AS plural,
    ARRAY(SELECT jsonb_array_elements_text(served -> 'short_names')) AS short_names,
    (served -> 'namespaced')::boolean AS namespaced, retired
FROM hubsync.kinds;

SELECT hubsync.describe('fleet.kinds', 'The kinds that are mirrored, or once were.',
    'kind', 'Its value in every kind column.',
    'api_group', 'Its API group, or empty for the core group.',
    'kind_name', 'Its kind in Kubernetes.',
    'table_name', 'Its table in the spec schema.',
    'plural', 'Its plural. Null until the hub has served it.',
    'short_names', 'Its short names.',
    'namespaced', 'Whether its objects have a namespace. Null until the hub has served it.',
    'retired', 'It is no longer in the config.');

CREATE OR REPLACE VIEW fleet.objects AS
SELECT kind, namespace, name, id, coalesce(payload #> '{metadata,labels}', '{}') AS labels, generation, revision,
    created_at, updated_at, hold, payload
FROM spec.objects WHERE NOT deleted;

SELECT hubsync.describe('fleet.objects', 'The live objects of every mirrored kind.',
    'kind', 'Its kind.',
    'namespace', 'Its namespace, or empty for a cluster-scoped object.',
    'name', 'Its name.',
    'id', 'Its UID on the hub.',
    'labels', 'Its labels.',
    'generation', 'Moves when something outside metadata changes.',
    'revision', 'The revision that last changed it.',
    'created_at', 'When it was first stored.',
    'updated_at', 'When it last changed.',
    'hold', 'Why it is held, if it is: missing, crd or config.',
    'payload', 'The object, without status. Not for hubsync_viewer.');

-- History has no index by name, which would cost every edit: the row that it belongs to leads there.
CREATE OR REPLACE VIEW fleet.changes AS
SELECT kind, namespace, name, id, revision, generation, deleted, updated_at AS valid_from,
    NULL::timestamptz AS valid_until, payload
FROM spec.objects
UNION ALL
SELECT o.kind, o.namespace, o.name, o.id, h.revision, h.generation, h.deleted, h.valid_from, h.valid_until, h.payload
FROM spec.objects o JOIN history.objects h ON h.id = o.id AND h.kind = o.kind;

SELECT hubsync.describe('fleet.changes', 'Every retained version of every object, the present one and deletions included.',
    'kind', 'The object''s kind.',
    'namespace', 'Its namespace, or empty for a cluster-scoped object.',
    'name', 'Its name.',
    'id', 'Its UID on the hub. A name that was deleted and made again has several.',
    'revision', 'The revision that made this version.',
    'generation', 'Moves when something outside metadata changes.',
    'deleted', 'This version is the deletion.',
    'valid_from', 'When it was stored.',
    'valid_until', 'When it was superseded. Null for the present one.',
    'payload', 'The object then. Not for hubsync_viewer.');

CREATE OR REPLACE FUNCTION fleet.as_of(at timestamptz) RETURNS SETOF fleet.changes
LANGUAGE sql STABLE AS $$
    SELECT * FROM fleet.changes WHERE NOT deleted AND valid_from <= at AND (valid_until IS NULL OR at < valid_until)
$$;
COMMENT ON FUNCTION fleet.as_of IS 'The objects as they stood at that time, as far back as history is retained.';
