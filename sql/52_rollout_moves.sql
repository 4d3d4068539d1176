-- Every way in which a ceiling moves. Callers hold the lease's row, so moves never overlap, and pass the revision
-- that they took from the feed. Lowering a ceiling deletes copies, so none goes below its rollout's `oldest`.

CREATE OR REPLACE FUNCTION hubsync.rollouts_record(ns text, event text, revision bigint, stage text, who text, message text)
RETURNS void LANGUAGE sql AS $$
    INSERT INTO history.rollouts (namespace, event, revision, stage, who, message) VALUES ($1, $2, $3, $4, $5, $6);
    UPDATE hubsync.rollouts SET message = $6, changed_by = $5, changed_at = now() WHERE namespace = $1;
$$;

CREATE OR REPLACE FUNCTION hubsync.stages_move(ns text, positions int4range, revision bigint, taken bigint) RETURNS void
LANGUAGE sql AS $$
    UPDATE hubsync.stages s
    SET ceiling = $3, feed_revision = taken, opened_revision = taken, opened_at = now(),
        trusted_at = greatest(s.trusted_at, r.thaw_at)
    FROM hubsync.rollouts r WHERE r.namespace = ns AND s.namespace = ns AND s.position <@ positions;
    UPDATE hubsync.feed SET placements_revision = taken;
$$;

CREATE OR REPLACE FUNCTION hubsync.rollouts_start(ns text, taken bigint) RETURNS void
LANGUAGE sql AS $$
    UPDATE hubsync.rollouts
    SET phase = 'complete', target = taken, edited = taken, handled = taken, good = taken, oldest = taken WHERE namespace = ns;
    SELECT hubsync.stages_move(ns, '(,)', taken, taken);
    SELECT hubsync.rollouts_record(ns, 'completed', taken, NULL, NULL, 'the rollout was set');
$$;

-- Opens the next stage at the target.
CREATE OR REPLACE FUNCTION hubsync.rollouts_open(ns text, taken bigint) RETURNS void
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    r hubsync.rollouts;
BEGIN
    UPDATE hubsync.rollouts SET position = position + 1, healthy_since = NULL, deadline_from = now()
    WHERE namespace = ns RETURNING * INTO r;
    -- One that is there stays, or the damage of a failed revision would be the next one's standard.
    INSERT INTO hubsync.baselines
    SELECT ns, m.leaf, coalesce((
        SELECT jsonb_object_agg(c.name, c.non_compliant) FROM hubsync.policy_counts c
        WHERE c.namespace = ns AND c.leaf = m.leaf AND NOT c.local
    ), '{}')
    FROM hubsync.stage_members m JOIN hubsync.progress g USING (leaf)
    WHERE m.namespace = ns AND m.position = r.position AND g.reached IS NOT NULL
    ON CONFLICT DO NOTHING;
    PERFORM hubsync.stages_move(ns, int4range(r.position, r.position, '[]'), r.target, taken);
    PERFORM hubsync.rollouts_record(ns, 'opened', r.target, name, NULL, NULL)
    FROM hubsync.stages WHERE namespace = ns AND position = r.position;
END $$;

-- Makes the hub's latest the target, in place of any other. With `thaw`, frozen leaves may hold nearly as much, and
-- what came before in this database may be older than that or empty: so it is the end of the way back.
CREATE OR REPLACE FUNCTION hubsync.rollouts_aim(ns text, thaw boolean) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    head bigint := (SELECT revision FROM hubsync.rollout_heads WHERE namespace = ns);
BEGIN
    UPDATE hubsync.rollouts
    SET phase = 'progressing', target = head, handled = head, position = 0, healthy_since = now(), deadline_from = now(),
        thaw_at = CASE WHEN thaw THEN now() END
    WHERE namespace = ns;
    UPDATE hubsync.rollouts SET oldest = head, good = NULL, previous = NULL WHERE namespace = ns AND thaw;
    UPDATE hubsync.stages SET approved_by = NULL, approved_at = NULL WHERE namespace = ns AND approved_at IS NOT NULL;
    RETURN head;
END $$;

CREATE OR REPLACE FUNCTION hubsync.rollouts_begin(ns text, thaw boolean, who text, taken bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    head bigint := hubsync.rollouts_aim(ns, thaw);
BEGIN
    PERFORM hubsync.rollouts_record(ns, CASE WHEN thaw THEN 'thawed' ELSE 'began' END, head, NULL, who, NULL);
    UPDATE hubsync.stages SET approved_by = who, approved_at = now() WHERE namespace = ns AND position = 1 AND thaw;
    IF EXISTS (SELECT FROM hubsync.stages WHERE namespace = ns AND position = 1 AND (thaw OR NOT approval)) THEN
        PERFORM hubsync.rollouts_open(ns, taken);
    END IF;
    RETURN head;
END $$;

-- The target has reached every stage, through the gates or, if `who` is given, past them.
CREATE OR REPLACE FUNCTION hubsync.rollouts_finish(ns text, who text) RETURNS void
LANGUAGE sql AS $$
    UPDATE hubsync.rollouts
    SET phase = 'complete', good = target, previous = CASE WHEN good = target THEN previous ELSE good END, thaw_at = NULL
    WHERE namespace = ns;
    DELETE FROM hubsync.baselines WHERE namespace = ns;
    SELECT hubsync.rollouts_record(ns, CASE WHEN who IS NULL THEN 'completed' ELSE 'promoted' END, target, NULL, who, NULL)
    FROM hubsync.rollouts WHERE namespace = ns;
$$;

CREATE OR REPLACE FUNCTION hubsync.rollouts_fail(ns text, stage text, why text, taken bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    r hubsync.rollouts;
    back boolean := (SELECT rollout ->> 'onFailure' = 'Rollback' FROM hubsync.placements WHERE namespace = ns);
BEGIN
    UPDATE hubsync.rollouts
    SET phase = CASE WHEN back AND good IS NOT NULL THEN 'rolled_back' ELSE 'halted' END, thaw_at = NULL
    WHERE namespace = ns RETURNING * INTO r;
    IF r.phase = 'rolled_back' THEN
        PERFORM hubsync.stages_move(ns, int4range(position, position, '[]'), r.good, taken)
        FROM hubsync.stages WHERE namespace = ns AND ceiling > r.good;
    ELSIF back THEN
        why := why || '. No revision has completed since the freeze, so there is none to roll back to';
    END IF;
    PERFORM hubsync.rollouts_record(ns, r.phase, r.target, stage, NULL, format('stage %s: %s', stage, why));
END $$;

-- Brings a namespace's rollout in line with its directive, which has just changed.
CREATE OR REPLACE FUNCTION hubsync.rollouts_define(before hubsync.placements, p hubsync.placements) RETURNS void
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    ns CONSTANT text := p.namespace;
    old hubsync.stages[] := ARRAY(SELECT s FROM hubsync.stages s WHERE namespace = ns ORDER BY position);
    r hubsync.rollouts;
    regrouped boolean;
BEGIN
    IF p.rollout IS NULL THEN
        DELETE FROM hubsync.rollouts WHERE namespace = ns;
        RETURN;
    END IF;
    INSERT INTO hubsync.rollouts AS o (namespace, phase, edited) VALUES (ns, 'starting', p.revision)
    ON CONFLICT (namespace) DO UPDATE SET edited = CASE
        -- New gates alone give the leaves nothing, but they are worth another try at a revision that failed.
        WHEN o.phase IN ('halted', 'rolled_back')
            OR (before.leaves, before.selector::text, before.overrides) IS DISTINCT FROM (p.leaves, p.selector::text, p.overrides)
        THEN p.revision ELSE o.edited
    END
    RETURNING * INTO r;

    DELETE FROM hubsync.stages WHERE namespace = ns AND position > jsonb_array_length(p.rollout -> 'stages') + 1;
    INSERT INTO hubsync.stages (namespace, position, name, selector, feed_revision, soak, max_failures, approval)
    SELECT ns, n, stage ->> 'name', (stage ->> 'selector')::jsonpath, p.revision,
        make_interval(secs => coalesce((stage ->> 'soak')::float8, 0)), coalesce((stage ->> 'maxFailures')::integer, 0),
        (stage ->> 'approval')::boolean IS TRUE
    FROM jsonb_array_elements((p.rollout -> 'stages') || '{"name": "(rest)"}') WITH ORDINALITY e (stage, n)
    ON CONFLICT (namespace, position) DO UPDATE
    SET (name, selector, feed_revision, soak, max_failures, approval)
        = (excluded.name, excluded.selector, excluded.feed_revision, excluded.soak, excluded.max_failures, excluded.approval);
    regrouped := ARRAY(SELECT selector::text FROM unnest(old) ORDER BY position)
        <> ARRAY(SELECT selector::text FROM hubsync.stages WHERE namespace = ns ORDER BY position);

    IF cardinality(old) = 0 THEN
        -- A sync stores directives before objects, and an empty namespace must not pass for the last good one.
        IF (SELECT synced_at IS NOT NULL FROM hubsync.lease)
            OR EXISTS (SELECT FROM spec.objects WHERE namespace IN (ns, '') AND directive = ns AND NOT deleted)
        THEN
            PERFORM hubsync.rollouts_start(ns, p.revision);
        END IF;
    ELSIF regrouped THEN
        -- No leaf gets ahead, or thaws, by changing stage: each starts as the most cautious of its leaves stood.
        WITH moved AS (
            SELECT (
                SELECT min(position) FROM hubsync.stages WHERE namespace = ns AND hubsync.selects(NULL, selector, l.name, l.labels)
            ) AS position, was.ceiling, was.trusted_at
            FROM hubsync.leaves l, LATERAL (
                SELECT * FROM unnest(old) WHERE hubsync.selects(NULL, selector, l.name, l.labels) ORDER BY position LIMIT 1
            ) was
            WHERE hubsync.selects(p.leaves, p.selector, l.name, l.labels)
        )
        UPDATE hubsync.stages s
        SET opened_revision = p.revision, (ceiling, trusted_at) = (
            SELECT coalesce(min(m.ceiling), (SELECT min(ceiling) FROM unnest(old))),
                coalesce(min(m.trusted_at), (SELECT min(trusted_at) FROM unnest(old)))
            FROM moved m WHERE m.position = s.position
        )
        WHERE s.namespace = ns;
        IF r.phase IN ('progressing', 'halted', 'rolled_back') THEN
            PERFORM hubsync.rollouts_begin(ns, false, NULL, p.revision);
        END IF;
    END IF;
END $$;
