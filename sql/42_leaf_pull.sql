-- The pull: all that a leaf learns about specs, from one snapshot.

-- What a leaf is told of one row: its id alone, unless it is placed there.
-- It takes columns, since making a whole row of hubsync.verdicts would read and unpack its payload.
CREATE OR REPLACE FUNCTION hubsync.entry(
    verdict text, wanted boolean, id uuid, kind text, namespace text, name text, tag text, size bigint, stage text,
    payload jsonb DEFAULT NULL, patches jsonb DEFAULT NULL
) RETURNS json
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN CASE
        WHEN verdict = 'present' THEN json_build_array(
            id, kind, namespace, name, tag, size, stage IS NOT NULL, payload, CASE WHEN payload IS NOT NULL THEN patches END
        )
        WHEN verdict = 'held' AND wanted THEN json_build_array(id, kind, namespace, name)
        ELSE json_build_array(id)
    END;
END $$;

-- Namespaces whose directive or stage has changed for this leaf since a revision.
CREATE OR REPLACE FUNCTION hubsync.placements_changed(leaf text, labels jsonb, since bigint)
RETURNS TABLE (namespace text, staged boolean)
LANGUAGE sql STABLE AS $$
    SELECT p.namespace, p.rollout IS NOT NULL OR q.rollout IS NOT NULL OR q.namespace IS NULL
    FROM hubsync.placements p
    LEFT JOIN history.placements q ON q.namespace = p.namespace AND q.revision <= since AND since < q.until_revision
    WHERE CASE WHEN p.revision > since
        THEN q.namespace IS NULL OR p.rollout IS NOT NULL OR q.rollout IS NOT NULL OR p.overrides IS DISTINCT FROM q.overrides
            OR hubsync.selects(p.leaves, p.selector, leaf, labels) <> hubsync.selects(q.leaves, q.selector, leaf, labels)
        ELSE p.rollout IS NOT NULL AND since < (
            SELECT s.feed_revision FROM hubsync.stages s
            WHERE s.namespace = p.namespace AND hubsync.selects(NULL, s.selector, leaf, labels)
            ORDER BY s.position LIMIT 1
        )
    END
$$;

-- Returns the changes since the cursor, or with `everything` all that is placed, and a verdict for each name in
-- `asked`, given as [kind, namespace, name, the id on the leaf's copy]. Null if the cursor is not vouched for.
-- Index scans are forced, since the plans are kept and the tables may have been empty when they were made.
CREATE OR REPLACE FUNCTION hubsync.leaf_pull(holder uuid, epoch uuid, revision bigint, everything boolean, asked jsonb)
RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET enable_material = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    me record;
    moved record;
    setup json;
    changes json;
    replaced json[];
    answers json;
BEGIN
    SELECT l.name, l.labels, l.feed_revision, s.recorded_labels <> l.labels AS held, s.cluster_id = f.hub_id AS top_hub,
        s.resynced_at,
        f.epoch AS feed_epoch, f.revision AS feed_head, f.config_revision, f.placements_revision,
        EXISTS (SELECT FROM hubsync.pauses p WHERE coalesce(p.leaf, '') IN ('', l.name) AND p.resumed_at IS NULL) AS paused
    INTO me
    FROM hubsync.leaves l JOIN hubsync.leaf_states s ON s.leaf = l.name CROSS JOIN hubsync.feed f
    WHERE l.role = session_user AND s.holder = holder;
    IF NOT FOUND THEN
        PERFORM hubsync.caller(coalesce(holder, gen_random_uuid()));
    ELSIF me.top_hub THEN
        PERFORM hubsync.refuse_top_hub(me.name);
    END IF;
    IF epoch <> me.feed_epoch OR revision > me.feed_head THEN
        IF NOT hubsync.leaf_vouches(holder, epoch, revision) THEN
            RETURN NULL;
        END IF;
    END IF;

    IF everything OR greatest(me.feed_revision, me.config_revision) > revision THEN
        SELECT json_build_object(
            'labels', me.labels,
            'disconnected_after', extract(epoch FROM s.disconnected_after),
            'reports', s.reports,
            'kinds', (
                SELECT json_agg(json_build_object(
                    'kind', k.kind, 'definition', k.definition, 'version', k.served -> 'version', 'retired', k.retired
                ))
                FROM hubsync.kinds k WHERE k.definition IS NOT NULL
            )
        ) INTO setup FROM hubsync.settings s;
        SELECT json_agg(hubsync.entry(
            v.verdict, NOT v.hub_deleted, v.id, v.kind, v.namespace, v.name, v.tag, v.size, v.stage
        )) INTO changes
        FROM hubsync.verdicts v WHERE v.leaf = me.name AND v.verdict IN ('present', 'held') AND v.placed;
    ELSIF revision < me.feed_head THEN
        -- The first few come whole, so that a lone edit takes one round trip.
        SELECT json_agg(entry) INTO changes FROM (
            SELECT hubsync.entry(
                v.verdict, v.placed AND NOT v.hub_deleted, v.id, v.kind, v.namespace, v.name, v.tag, v.size, v.stage,
                CASE WHEN row_number() OVER () <= 16 THEN v.payload END, v.patches
            ) AS entry
            FROM hubsync.verdicts v WHERE v.leaf = me.name AND v.object_feed_revision > revision
        ) e;
        IF me.placements_revision > revision THEN
            FOR moved IN SELECT * FROM hubsync.placements_changed(me.name, me.labels, revision) LOOP
                replaced := replaced || ARRAY(
                    SELECT hubsync.entry(
                        v.verdict, v.placed AND NOT v.hub_deleted, v.id, v.kind, v.namespace, v.name, v.tag, v.size, v.stage
                    ) FROM hubsync.verdicts v
                    WHERE v.leaf = me.name AND v.namespace IN (moved.namespace, '') AND v.directive = moved.namespace
                        AND v.object_feed_revision + 0 <= revision AND (moved.staged OR NOT v.hub_deleted)
                );
            END LOOP;
        END IF;
    END IF;

    IF asked <> '[]' THEN
        -- Delivery goes by name, so the newest row of a name answers for all. A removal is told only of the name that
        -- the copy's id has, whatever was asked: no name can be probed, and nothing goes for a stranger's tombstone.
        SELECT json_agg(CASE
            -- A refused object keeps its last good row, which after a restore may be older than the copy.
            WHEN c.id IS NOT NULL AND n.hub_updated_at < me.resynced_at AND EXISTS (
                SELECT FROM hubsync.hub_problems p
                WHERE p.key IN (
                    md5(concat_ws('/', a.q ->> 0, c.namespace, c.name, 'refused')),
                    md5(concat_ws('/', a.q ->> 0, c.namespace, c.name, 'unstorable'))
                )
            ) THEN json_build_object('verdict', 'held')
            WHEN n.verdict = 'present' THEN json_build_object('verdict', n.verdict, 'entry', n.entry, 'seen', c.named AND c.deletion_seen)
            WHEN n.verdict = 'held' THEN json_build_object('verdict', n.verdict)
            WHEN n.verdict IS NOT NULL THEN json_build_object(
                'verdict', n.verdict, 'keep', n.keep OR c.keep,
                'wait', CASE WHEN n.verdict = 'deleted' THEN
                    extract(epoch FROM n.hub_updated_at + (SELECT delete_after FROM hubsync.settings) - now())
                END
            )
            ELSE coalesce(
                (
                    SELECT json_build_object('verdict', 'deleted', 'keep', x.keep) FROM hubsync.confirmed_orphans x
                    WHERE x.leaf = me.name AND x.id = (a.q ->> 3)::uuid
                ),
                json_build_object('verdict', 'unknown')
            )
        END ORDER BY a.n) INTO answers
        FROM jsonb_array_elements(asked) WITH ORDINALITY a (q, n)
        LEFT JOIN LATERAL (
            SELECT o.id, o.namespace, o.name, o.keep, (o.namespace, o.name) = (a.q ->> 1, a.q ->> 2) AS named,
                o.deletion_seen AND NOT o.keep AS deletion_seen
            FROM spec.objects o WHERE o.id = (a.q ->> 3)::uuid AND o.kind = a.q ->> 0 LIMIT 1
        ) c ON true
        LEFT JOIN LATERAL (
            SELECT v.verdict, v.keep, v.hub_updated_at, hubsync.entry(
                v.verdict, v.placed AND NOT v.hub_deleted, v.id, v.kind, v.namespace, v.name, v.tag, v.size, v.stage,
                v.payload, v.patches
            ) AS entry
            FROM (
                SELECT a.q ->> 1, a.q ->> 2, true, c.named
                UNION ALL SELECT c.namespace, c.name, false, true WHERE NOT c.named
            ) t (namespace, name, asked, copied), LATERAL (
                SELECT * FROM hubsync.verdicts v
                WHERE v.leaf = me.name AND v.kind = a.q ->> 0 AND v.namespace = t.namespace AND v.name = t.name OFFSET 0
            ) v
            WHERE CASE v.verdict
                WHEN 'present' THEN t.asked
                WHEN 'held' THEN t.asked AND v.placed OR v.id = c.id
                ELSE t.copied
            END
            ORDER BY v.verdict = 'present' DESC, v.revision DESC NULLS LAST, v.hub_deleted, v.keep DESC LIMIT 1
        ) n ON true;
    END IF;

    RETURN json_build_object(
        'epoch', me.feed_epoch, 'revision', me.feed_head, 'paused', me.paused, 'held', me.held IS TRUE,
        'setup', setup, 'changes', changes, 'replaced', replaced, 'answers', answers
    );
END $$;
