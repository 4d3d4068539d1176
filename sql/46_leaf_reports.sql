-- How a leaf reports. Each function writes the caller's rows alone, and no spec.
-- Plans are kept, and the tables may have been empty when they were made: hence the planner settings.

-- The version of a hub object that a copy's tag stands for.
CREATE OR REPLACE FUNCTION hubsync.tagged_version(leaf text, id uuid, tag text, OUT revision bigint, OUT generation bigint)
LANGUAGE plpgsql STABLE STRICT SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_variable
BEGIN
    SELECT o.revision, o.generation INTO revision, generation FROM spec.objects o
    WHERE o.id = id AND NOT o.deleted AND encode(o.digest, 'hex') = tag;
    IF NOT FOUND THEN
        SELECT h.revision, h.generation INTO revision, generation FROM history.objects h
        WHERE h.id = id AND NOT h.deleted AND encode(h.digest, 'hex') = tag ORDER BY h.revision DESC LIMIT 1;
    END IF;
    IF NOT FOUND THEN
        -- With overrides the tag is this leaf's own, and can be told only while it is what the leaf should have.
        SELECT v.revision, coalesce(
            (SELECT h.generation FROM history.objects h WHERE h.id = id AND h.kind = v.kind AND h.revision = v.revision),
            (SELECT o.generation FROM spec.objects o WHERE o.id = id AND o.kind = v.kind)
        ) INTO revision, generation
        FROM hubsync.verdicts v WHERE v.leaf = leaf AND v.id = id AND v.verdict = 'present' AND v.tag = tag;
    END IF;
END $$;

-- Drops the kinds that the hub no longer asks for, and doubts the others until they are listed.
CREATE OR REPLACE FUNCTION hubsync.leaf_report_begin(holder uuid) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    me text := hubsync.caller(coalesce(holder, gen_random_uuid()));
    asked jsonb := (SELECT reports FROM hubsync.settings);
BEGIN
    DELETE FROM hubsync.report_kinds
    WHERE leaf = me AND NOT asked @> jsonb_build_array(jsonb_build_object('label', kind, 'group', api_group));
    IF NOT asked @> '[{"label": "Policy"}]' THEN
        DELETE FROM hubsync.policy_states WHERE leaf = me;
    END IF;
    INSERT INTO hubsync.report_kinds AS k (leaf, kind, api_group)
    SELECT me, r ->> 'label', r ->> 'group' FROM jsonb_array_elements(asked) r
    ON CONFLICT (leaf, kind) DO UPDATE SET state = 'listing', doubted_at = now() WHERE k.doubted_at IS NULL;
END $$;

CREATE OR REPLACE FUNCTION hubsync.leaf_report_serials(holder uuid) RETURNS TABLE (kind text, serial bigint)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT k.kind, k.serial FROM hubsync.report_kinds k WHERE k.leaf = (SELECT hubsync.caller(holder))
$$;

-- A page of what is stored, so that the leaf sends only what differs.
CREATE OR REPLACE FUNCTION hubsync.leaf_report_digests(holder uuid, kind text, after_namespace text, after_name text, most integer)
RETURNS TABLE (namespace text, name text, digest bytea)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT r.namespace, r.name, r.digest FROM hubsync.reported r
    WHERE r.kind = $2 AND r.leaf = (SELECT hubsync.caller(holder)) AND (r.namespace, r.name) > ($3, $4)
    ORDER BY r.namespace, r.name LIMIT most
$$;

-- Gives each of these clusters a slot, and returns all of the leaf's slots. Any other that no policy uses is freed.
CREATE OR REPLACE FUNCTION hubsync.leaf_report_slots(holder uuid, clusters text[]) RETURNS json
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    me text := hubsync.caller(coalesce(holder, gen_random_uuid()));
    most CONSTANT integer := 20000;
    fresh text[];
    free integer[];
BEGIN
    IF cardinality(clusters) > most OR EXISTS (SELECT FROM unnest(clusters) c WHERE length(c) > 253) THEN
        RAISE 'a leaf may name at most % clusters, of 253 characters each', most USING ERRCODE = 'program_limit_exceeded';
    END IF;
    PERFORM FROM hubsync.report_kinds WHERE leaf = me AND kind = 'Policy' FOR NO KEY UPDATE;
    fresh := ARRAY(
        SELECT unnest(clusters) EXCEPT SELECT cluster FROM history.cluster_slots WHERE leaf = me AND valid_until IS NULL ORDER BY 1
    );
    IF fresh <> '{}' THEN
        UPDATE history.cluster_slots s SET valid_until = now()
        WHERE s.leaf = me AND s.valid_until IS NULL AND s.cluster NOT IN (SELECT unnest(clusters)) AND NOT EXISTS (
            SELECT FROM hubsync.policy_states p WHERE p.leaf = me AND hubsync.compliance_at(p.states, s.slot) IS NOT NULL
        );
        free := ARRAY(SELECT slot FROM history.cluster_slots WHERE leaf = me AND valid_until IS NULL);
        IF cardinality(free) + cardinality(fresh) > most THEN
            RAISE 'a leaf may name at most % clusters', most USING ERRCODE = 'program_limit_exceeded';
        END IF;
        free := ARRAY(SELECT generate_series(0, cardinality(free) + cardinality(fresh) - 1) EXCEPT SELECT unnest(free) ORDER BY 1);
        INSERT INTO history.cluster_slots (leaf, cluster, slot)
        SELECT me, n.cluster, n.slot FROM unnest(fresh, free[:cardinality(fresh)]) n (cluster, slot);
    END IF;
    RETURN (SELECT coalesce(json_object_agg(cluster, slot), '{}') FROM history.cluster_slots WHERE leaf = me AND valid_until IS NULL);
END $$;

-- Stores `changed` objects, drops the `gone` ([namespace, name]), and then sets the kind's state unless that is null.
-- Returns the kind's new serial. The JSON comes as bytes, so that their size is judged before they are parsed.
CREATE OR REPLACE FUNCTION hubsync.leaf_report(holder uuid, kind text, changed bytea, gone bytea, state text, message text)
RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    me text := hubsync.caller(coalesce(holder, gen_random_uuid()));
    was hubsync.report_kinds;
    entries jsonb;
    names jsonb;
    entry jsonb;
    added integer := 0;
BEGIN
    IF length(changed) + length(gone) > 2097152 THEN
        RAISE 'a report is limited to 2 MiB' USING ERRCODE = 'program_limit_exceeded';
    END IF;
    entries := convert_from(changed, 'UTF8');
    names := convert_from(gone, 'UTF8');
    IF jsonb_array_length(entries) + jsonb_array_length(names) > 1000 THEN
        RAISE 'a report is limited to 1000 objects' USING ERRCODE = 'program_limit_exceeded';
    END IF;
    SELECT * INTO was FROM hubsync.report_kinds k WHERE k.leaf = me AND k.kind = kind FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RAISE 'the hub does not ask leaves to report this kind' USING ERRCODE = 'HS004';
    END IF;

    FOR entry IN SELECT jsonb_array_elements(names) LOOP
        DELETE FROM hubsync.reported r WHERE r.kind = kind AND r.leaf = me AND r.namespace = entry ->> 0 AND r.name = entry ->> 1;
        added := added - FOUND::integer;
        IF kind = 'Policy' THEN
            DELETE FROM hubsync.policy_states p WHERE p.leaf = me AND p.namespace = entry ->> 0 AND p.name = entry ->> 1;
        END IF;
    END LOOP;

    IF entries <> '[]' THEN
        WITH given AS MATERIALIZED (
            SELECT e.*, coalesce(e.origin, e.uid) AS id, old.name IS NULL AS new,
                coalesce(old.revision, v.revision) AS revision, coalesce(old.generation, v.generation) AS generation
            FROM jsonb_to_recordset(entries) e (
                namespace text, name text, uid uuid, origin uuid, tag varchar(64), digest text, problem varchar(1000), payload jsonb,
                states text, compliant integer, non_compliant integer, pending integer, clusters integer
            )
            LEFT JOIN LATERAL (
                SELECT r.name, CASE WHEN (r.origin, r.tag) = (e.origin, e.tag) THEN r.revision END AS revision,
                    CASE WHEN (r.origin, r.tag) = (e.origin, e.tag) THEN r.generation END AS generation
                FROM hubsync.reported r WHERE r.kind = kind AND r.leaf = me AND r.namespace = e.namespace AND r.name = e.name LIMIT 1
            ) old ON true
            LEFT JOIN LATERAL hubsync.tagged_version(me, CASE WHEN old.revision IS NULL THEN e.origin END, e.tag) v ON true
        ), objects AS (
            INSERT INTO hubsync.reported AS r (kind, leaf, namespace, name, uid, origin, tag, revision, generation, digest, problem, payload)
            SELECT kind, me, g.namespace, g.name, g.uid, g.origin, g.tag, g.revision, g.generation, decode(g.digest, 'hex'), g.problem, g.payload
            FROM given g
            ON CONFLICT ON CONSTRAINT reported_pkey DO UPDATE
            SET uid = excluded.uid, origin = excluded.origin, tag = excluded.tag, revision = excluded.revision,
                generation = excluded.generation, digest = excluded.digest, problem = excluded.problem, payload = excluded.payload,
                updated_at = now()
            WHERE r.digest <> excluded.digest
        ), states AS (
            INSERT INTO hubsync.policy_states AS p (leaf, namespace, name, id, local, tag, revision, generation, states)
            SELECT me, g.namespace, g.name, g.id, g.origin IS NULL, g.tag, g.revision, g.generation, decode(g.states, 'hex')
            FROM given g WHERE kind = 'Policy'
            ON CONFLICT ON CONSTRAINT policy_states_pkey DO UPDATE
            SET id = excluded.id, local = excluded.local, tag = excluded.tag, revision = excluded.revision,
                generation = excluded.generation, states = excluded.states, valid_from = now()
            WHERE (p.id, p.tag, p.revision, p.states) IS DISTINCT FROM (excluded.id, excluded.tag, excluded.revision, excluded.states)
        ), counts AS (
            INSERT INTO hubsync.policy_counts AS c (leaf, namespace, name, id, local, revision, generation, compliant, non_compliant, pending, clusters)
            SELECT me, g.namespace, g.name, g.id, g.origin IS NULL, g.revision, g.generation, g.compliant, g.non_compliant, g.pending, g.clusters
            FROM given g WHERE kind = 'Policy'
            ON CONFLICT ON CONSTRAINT policy_counts_pkey DO UPDATE
            SET id = excluded.id, local = excluded.local, revision = excluded.revision, generation = excluded.generation,
                compliant = excluded.compliant, non_compliant = excluded.non_compliant, pending = excluded.pending, clusters = excluded.clusters
            WHERE c IS DISTINCT FROM excluded
        )
        SELECT added + count(*) INTO added FROM given g WHERE g.new;
        IF was.objects + added > 100000 THEN
            RAISE 'a leaf may report at most 100000 objects of a kind' USING ERRCODE = 'program_limit_exceeded';
        END IF;
    END IF;

    IF kind = 'Policy' AND state IN ('current', 'absent') THEN
        PERFORM hubsync.silence_remember(me, was.doubted_at);
    END IF;
    UPDATE hubsync.report_kinds k
    SET serial = k.serial + 1, objects = k.objects + added, state = coalesce(state, k.state),
        message = CASE WHEN state IS NULL THEN k.message ELSE left(coalesce(message, ''), 1000) END,
        doubted_at = CASE WHEN state IS NULL THEN k.doubted_at WHEN state IN ('listing', 'failed') THEN coalesce(k.doubted_at, now()) END
    WHERE k.leaf = me AND k.kind = kind;
    RETURN was.serial + 1;
END $$;
