SELECT pg_catalog.set_config('search_path', '', false);
CREATE FUNCTION public.count_deleted() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN INSERT INTO count_changes SELECT CASE WHEN d.finished_at IS NULL THEN 0 ELSE d.due_at / 60000 END, d.kind, CASE WHEN d.finished_at IS NULL THEN 'waiting' ELSE d.state END, -count(*) FROM changed AS d GROUP BY 1, 2, 3; RETURN NULL; END $$;
CREATE FUNCTION public.count_inserted() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN INSERT INTO count_changes SELECT CASE WHEN d.finished_at IS NULL THEN 0 ELSE d.due_at / 60000 END, d.kind, CASE WHEN d.finished_at IS NULL THEN 'waiting' ELSE d.state END, count(*) FROM changed AS d GROUP BY 1, 2, 3; RETURN NULL; END $$;
CREATE FUNCTION public.count_updated() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN INSERT INTO count_changes VALUES (CASE WHEN OLD.finished_at IS NULL THEN 0 ELSE OLD.due_at / 60000 END, OLD.kind, CASE WHEN OLD.finished_at IS NULL THEN 'waiting' ELSE OLD.state END, -1), (CASE WHEN NEW.finished_at IS NULL THEN 0 ELSE NEW.due_at / 60000 END, NEW.kind, CASE WHEN NEW.finished_at IS NULL THEN 'waiting' ELSE NEW.state END, 1); RETURN NULL; END $$;
CREATE FUNCTION public.refuse_frozen_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = 'what is frozen or sent cannot be changed'; END $$;
CREATE FUNCTION public.require_superseded_record() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN IF 
    NOT EXISTS (SELECT 1 FROM superseded_events AS s WHERE s.delivery_pk = NEW.pk AND s.event_id = NEW.event_id)
 THEN RAISE integrity_constraint_violation USING MESSAGE = 'what is frozen or sent cannot be changed'; END IF; RETURN NEW; END $$;
CREATE FUNCTION public.write_event() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN 
    INSERT INTO events (
        holder_id, at, delivery_pk, delivery_id, kind, state, reason, due_at, finished_at, attempt_count,
        event_id, message_id)
    VALUES (
        NEW.holder_id, floor(date_part('epoch', statement_timestamp()) * 1000), NEW.pk, NEW.id, NEW.kind, NEW.state, NEW.reason, NEW.due_at, NEW.finished_at,
        NEW.attempt_count, NEW.event_id, NEW.message_id);
 RETURN NULL; END $$;
CREATE TABLE public.attempts (
    delivery_pk bigint NOT NULL,
    number integer NOT NULL,
    holder_id bigint NOT NULL,
    started_at bigint NOT NULL,
    finished_at bigint,
    result text,
    reason text,
    reached text
);
CREATE TABLE public.audit (
    pk bigint NOT NULL,
    holder_id bigint,
    at bigint NOT NULL,
    actor text NOT NULL,
    command text NOT NULL,
    delivery_id text COLLATE pg_catalog."C",
    confirmed boolean DEFAULT false NOT NULL,
    holder_name text,
    detail text
);
CREATE SEQUENCE public.audit_pk_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.audit_pk_seq OWNED BY public.audit.pk;
CREATE TABLE public.console_sessions (
    secret_hash bytea NOT NULL,
    token_id text NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.count_changes (
    minute bigint NOT NULL,
    kind text NOT NULL,
    state text NOT NULL,
    deliveries bigint NOT NULL
);
ALTER TABLE ONLY public.count_changes REPLICA IDENTITY FULL;
CREATE TABLE public.deliveries (
    pk bigint NOT NULL,
    holder_id bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    duty text NOT NULL,
    state text NOT NULL,
    reason text,
    lane text NOT NULL COLLATE pg_catalog."C",
    due_at bigint NOT NULL,
    wake_at bigint NOT NULL,
    limits_from bigint NOT NULL,
    max_late bigint,
    finished_at bigint,
    entry_key text COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    plan bytea,
    scope bytea,
    scope_due_at bigint,
    hold_token bigint,
    held_until bigint DEFAULT '0'::bigint NOT NULL,
    frozen_at bigint,
    event_id text,
    message_id text,
    digest text,
    body bytea,
    attempt_count integer DEFAULT 0 NOT NULL,
    attempt_open boolean DEFAULT false NOT NULL,
    may_have_landed boolean DEFAULT false NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    takeovers integer DEFAULT 0 NOT NULL,
    crashes integer DEFAULT 0 NOT NULL,
    alone boolean DEFAULT false NOT NULL,
    retire_at bigint,
    has_pin boolean DEFAULT false NOT NULL,
    uncounted boolean DEFAULT false NOT NULL,
    pruned integer DEFAULT 0 NOT NULL,
    superseded boolean DEFAULT false NOT NULL,
    doubt_waived boolean DEFAULT false NOT NULL,
    CONSTRAINT final_means_finished CHECK (((state = ANY (ARRAY['scheduled'::text, 'frozen'::text])) = (finished_at IS NULL))),
    CONSTRAINT frozen_has_bytes CHECK (((state <> 'frozen'::text) OR ((frozen_at IS NOT NULL) AND (body IS NOT NULL)))),
    CONSTRAINT unknown_is_not_failed CHECK (((NOT may_have_landed) OR (state = ANY (ARRAY['frozen'::text, 'sent'::text, 'unknown'::text]))))
);
ALTER TABLE ONLY public.deliveries ALTER COLUMN plan SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.deliveries ALTER COLUMN scope SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.deliveries ALTER COLUMN body SET STORAGE EXTERNAL;
CREATE SEQUENCE public.deliveries_pk_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.deliveries_pk_seq OWNED BY public.deliveries.pk;
CREATE TABLE public.delivery_counts (
    minute bigint NOT NULL,
    kind text NOT NULL,
    state text NOT NULL,
    deliveries bigint NOT NULL
);
CREATE TABLE public.directories (
    holder_id bigint NOT NULL,
    value bytea NOT NULL
);
CREATE TABLE public.draft_copies (
    pk bigint NOT NULL,
    holder_id bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    kept_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    value bytea NOT NULL
);
CREATE SEQUENCE public.draft_copies_pk_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.draft_copies_pk_seq OWNED BY public.draft_copies.pk;
CREATE TABLE public.duties (
    holder_id bigint NOT NULL,
    duty text NOT NULL,
    due_at bigint,
    again_at bigint,
    token bigint,
    leased_until bigint DEFAULT '0'::bigint NOT NULL,
    memo text DEFAULT '{}'::text NOT NULL,
    kept_by bigint
);
CREATE TABLE public.entries (
    holder_id bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    status text NOT NULL,
    reason text,
    doubted boolean DEFAULT false NOT NULL,
    lane text COLLATE pg_catalog."C",
    snoozed_until bigint,
    deleted_at bigint
);
CREATE TABLE public.event_batches (
    last_number bigint NOT NULL,
    token bigint NOT NULL,
    at bigint NOT NULL,
    pruned boolean DEFAULT false NOT NULL
);
CREATE TABLE public.events (
    pk bigint NOT NULL,
    number bigint,
    holder_id bigint NOT NULL,
    at bigint NOT NULL,
    delivery_pk bigint NOT NULL,
    delivery_id text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    state text NOT NULL,
    reason text,
    due_at bigint NOT NULL,
    finished_at bigint NOT NULL,
    attempt_count integer NOT NULL,
    event_id text,
    message_id text
);
CREATE SEQUENCE public.events_pk_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.events_pk_seq OWNED BY public.events.pk;
CREATE TABLE public.fleet (
    id integer NOT NULL,
    master_key_id text,
    last_tick_at bigint,
    ticking_since bigint,
    paused_at bigint
);
CREATE TABLE public.heartbeats (
    id bigint NOT NULL,
    alive_until bigint NOT NULL
);
CREATE TABLE public.holders (
    id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    station_id bigint NOT NULL,
    principal_id text NOT NULL,
    control_realm_id text NOT NULL,
    version integer DEFAULT 0 NOT NULL,
    pause_reason text,
    added_at bigint NOT NULL,
    device_added_at bigint NOT NULL,
    master_key_id text NOT NULL,
    data_key bytea NOT NULL,
    bundle bytea NOT NULL,
    grant_expires_at bigint NOT NULL,
    refresh_at bigint NOT NULL,
    refresh_request bytea,
    channel_type text,
    channel bytea,
    feed_cursor text,
    feed_has_baseline boolean DEFAULT false NOT NULL,
    followed_at bigint,
    last_attempt_at bigint,
    last_success_at bigint,
    last_complete_at bigint,
    coverage text,
    coverage_reason text,
    entry_count integer DEFAULT 0 NOT NULL,
    unreadable_count integer DEFAULT 0 NOT NULL,
    member_device text,
    queue_asks bigint DEFAULT '0'::bigint NOT NULL
);
CREATE SEQUENCE public.holders_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.holders_id_seq OWNED BY public.holders.id;
CREATE TABLE public.key_packages (
    holder_id bigint NOT NULL,
    ref text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL,
    expires_at bigint NOT NULL,
    value bytea NOT NULL
);
CREATE TABLE public.mls_groups (
    holder_id bigint NOT NULL,
    label text NOT NULL COLLATE pg_catalog."C",
    version integer DEFAULT 0 NOT NULL,
    standing text NOT NULL,
    reason text,
    since bigint NOT NULL,
    due_at bigint,
    urgent boolean DEFAULT false NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    summary bytea NOT NULL,
    state bytea
);
CREATE TABLE public.occurrences (
    series_id text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL,
    holder_id bigint NOT NULL,
    entry_key text NOT NULL COLLATE pg_catalog."C",
    withdrawn boolean DEFAULT false NOT NULL
);
CREATE TABLE public.removals (
    pk bigint NOT NULL,
    at bigint NOT NULL,
    deliveries bigint NOT NULL
);
CREATE SEQUENCE public.removals_pk_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.removals_pk_seq OWNED BY public.removals.pk;
CREATE TABLE public.root_backups (
    holder_id bigint NOT NULL,
    label text NOT NULL COLLATE pg_catalog."C",
    made_at bigint NOT NULL,
    value bytea NOT NULL
);
CREATE TABLE public.sendlater_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.series (
    id text NOT NULL COLLATE pg_catalog."C",
    holder_id bigint NOT NULL,
    kind text NOT NULL,
    state text NOT NULL,
    reason text,
    rule text NOT NULL,
    zone text NOT NULL,
    start text NOT NULL,
    ends_at bigint,
    max_late bigint,
    template bytea,
    reached bigint NOT NULL,
    wake_at bigint,
    edition integer DEFAULT 0 NOT NULL,
    until bigint,
    leftover bigint,
    days_off text
);
CREATE TABLE public.stations (
    id bigint NOT NULL,
    url text NOT NULL,
    service_id text NOT NULL,
    trust_domain text NOT NULL,
    gate_url text NOT NULL,
    login_methods text NOT NULL,
    held_until bigint DEFAULT '0'::bigint NOT NULL,
    allowance text DEFAULT '{}'::text NOT NULL,
    clock_skew bigint DEFAULT '0'::bigint NOT NULL,
    paused_at bigint,
    down_since bigint,
    down_reason text
);
CREATE SEQUENCE public.stations_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.stations_id_seq OWNED BY public.stations.id;
CREATE TABLE public.subscriptions (
    id text NOT NULL COLLATE pg_catalog."C",
    holder_id bigint,
    created_at bigint NOT NULL,
    master_key_id text NOT NULL,
    data_key bytea NOT NULL,
    receiver bytea NOT NULL,
    tried_through bigint NOT NULL,
    owed_through bigint NOT NULL,
    refused text DEFAULT '[]'::text NOT NULL,
    refused_since bigint,
    missed integer DEFAULT 0 NOT NULL,
    due_at bigint DEFAULT '0'::bigint NOT NULL,
    token bigint,
    failures integer DEFAULT 0 NOT NULL,
    failing_since bigint,
    last_success_at bigint,
    reason text,
    disabled boolean DEFAULT false NOT NULL
);
CREATE TABLE public.superseded_events (
    delivery_pk bigint NOT NULL,
    last_attempt integer NOT NULL,
    event_id text NOT NULL,
    digest text NOT NULL,
    body bytea,
    reason text NOT NULL,
    closed_at bigint NOT NULL
);
CREATE TABLE public.sync_gaps (
    holder_id bigint NOT NULL,
    began_at bigint NOT NULL,
    ended_at bigint NOT NULL
);
CREATE TABLE public.tokens (
    id text NOT NULL,
    secret_hash bytea NOT NULL,
    holder_id bigint,
    read_only boolean DEFAULT false NOT NULL,
    label text,
    created_at bigint NOT NULL,
    expires_at bigint,
    revoked_at bigint
);
CREATE TABLE public.waits (
    delivery_pk bigint NOT NULL,
    reason text NOT NULL,
    first_at bigint NOT NULL,
    last_at bigint NOT NULL,
    times integer NOT NULL
);
CREATE TABLE public.welcomes (
    holder_id bigint NOT NULL,
    label text NOT NULL COLLATE pg_catalog."C",
    received_at bigint NOT NULL,
    due_at bigint,
    value bytea NOT NULL
);
ALTER TABLE ONLY public.audit ALTER COLUMN pk SET DEFAULT nextval('public.audit_pk_seq'::regclass);
ALTER TABLE ONLY public.deliveries ALTER COLUMN pk SET DEFAULT nextval('public.deliveries_pk_seq'::regclass);
ALTER TABLE ONLY public.draft_copies ALTER COLUMN pk SET DEFAULT nextval('public.draft_copies_pk_seq'::regclass);
ALTER TABLE ONLY public.events ALTER COLUMN pk SET DEFAULT nextval('public.events_pk_seq'::regclass);
ALTER TABLE ONLY public.holders ALTER COLUMN id SET DEFAULT nextval('public.holders_id_seq'::regclass);
ALTER TABLE ONLY public.removals ALTER COLUMN pk SET DEFAULT nextval('public.removals_pk_seq'::regclass);
ALTER TABLE ONLY public.stations ALTER COLUMN id SET DEFAULT nextval('public.stations_id_seq'::regclass);
INSERT INTO public.attempts VALUES (7, 1, 1, 1798691474696, 1798691474722, 'committed', NULL, NULL);
INSERT INTO public.attempts VALUES (10, 1, 1, 1798691474696, 1798691474739, 'unknown', 'connection_lost', NULL);
INSERT INTO public.attempts VALUES (9, 1, 1, 1798691474696, 1798691474739, 'rejected', 'policy_denied', NULL);
INSERT INTO public.attempts VALUES (8, 1, 1, 1798691474696, 1798691474739, 'retryable', 'temporarily_unavailable', NULL);
INSERT INTO public.attempts VALUES (10, 2, 1, 1798691474784, 1798691474807, 'rejected', 'policy_denied', NULL);
INSERT INTO public.attempts VALUES (13, 1, 1, 1798691474907, 1798691474925, 'committed', NULL, NULL);
INSERT INTO public.attempts VALUES (12, 1, 1, 1798691474922, 1798691474935, 'committed', NULL, NULL);
INSERT INTO public.attempts VALUES (15, 1, 1, 1798691474907, 1798691474935, 'committed', NULL, NULL);
INSERT INTO public.attempts VALUES (14, 1, 1, 1798691474907, 1798691474935, 'committed', NULL, NULL);
INSERT INTO public.audit VALUES (1, 1, 1798691473478, 'root@vm', 'channel set', NULL, true, NULL, 'webhook');
INSERT INTO public.audit VALUES (2, 1, 1798691473538, 'root@vm', 'send', 'ak:scheduled_send:01a2ca5d-c885-77f6-ac54-2daddf377497', true, NULL, NULL);
INSERT INTO public.audit VALUES (3, 1, 1798691473642, 'root@vm', 'send', 'ak:scheduled_send:01a2ca5d-c8ec-722b-8d7e-c97920ecf542', true, NULL, NULL);
INSERT INTO public.audit VALUES (4, 1, 1798691473733, 'root@vm', 'cancel', 'ak:scheduled_send:01a2ca5d-c8ec-722b-8d7e-c97920ecf542', true, NULL, NULL);
INSERT INTO public.audit VALUES (5, 1, 1798691473852, 'root@vm', 'remind', 'reminder:08e46393338e45dc7afab2a2', true, NULL, NULL);
INSERT INTO public.audit VALUES (6, 1, 1798691473934, 'root@vm', 'snooze', NULL, true, NULL, NULL);
INSERT INTO public.audit VALUES (7, 1, 1798691474010, 'root@vm', 'send --repeat', 'series:01a2ca5d-ca80-78a6-baee-ac06a1640be0', true, NULL, NULL);
INSERT INTO public.audit VALUES (8, 1, 1798691474136, 'root@vm', 'send', 'ak:scheduled_send:01a2ca5d-cada-74b4-b872-8eea98116c97', true, NULL, NULL);
INSERT INTO public.audit VALUES (9, 1, 1798691474185, 'root@vm', 'send --pin', 'pin:add:d864b3f252c4b5274cedbe53', true, NULL, NULL);
INSERT INTO public.audit VALUES (10, 1, 1798691474267, 'root@vm', 'draft set', NULL, true, NULL, NULL);
INSERT INTO public.audit VALUES (11, 1, 1798691474351, 'root@vm', 'draft set', NULL, true, NULL, NULL);
INSERT INTO public.audit VALUES (12, 2, 1798691475116, 'root@vm', 'holder pause', NULL, true, NULL, NULL);
INSERT INTO public.count_changes VALUES (0, 'send', 'waiting', 1);
INSERT INTO public.count_changes VALUES (0, 'send', 'waiting', 1);
INSERT INTO public.count_changes VALUES (0, 'send', 'waiting', -1);
INSERT INTO public.count_changes VALUES (541202940, 'send', 'cancelled', 1);
INSERT INTO public.count_changes VALUES (0, 'reminder', 'waiting', 1);
INSERT INTO public.count_changes VALUES (0, 'send', 'waiting', 1);
INSERT INTO public.count_changes VALUES (0, 'send', 'waiting', 1);
INSERT INTO public.count_changes VALUES (0, 'pin', 'waiting', 1);
INSERT INTO public.count_changes VALUES (0, 'reminder', 'waiting', 1);
INSERT INTO public.count_changes VALUES (0, 'send', 'waiting', 5);
INSERT INTO public.count_changes VALUES (0, 'notice', 'waiting', 1);
INSERT INTO public.count_changes VALUES (0, 'send', 'waiting', -1);
INSERT INTO public.count_changes VALUES (29975311, 'send', 'expired', 1);
INSERT INTO public.count_changes VALUES (0, 'send', 'waiting', -1);
INSERT INTO public.count_changes VALUES (29978191, 'send', 'sent', 1);
INSERT INTO public.count_changes VALUES (0, 'send', 'waiting', -1);
INSERT INTO public.count_changes VALUES (29978191, 'send', 'failed', 1);
INSERT INTO public.count_changes VALUES (0, 'notice', 'waiting', 1);
INSERT INTO public.count_changes VALUES (0, 'send', 'waiting', -1);
INSERT INTO public.count_changes VALUES (29978191, 'send', 'unknown', 1);
INSERT INTO public.count_changes VALUES (0, 'notice', 'waiting', 1);
INSERT INTO public.count_changes VALUES (0, 'notice', 'waiting', -1);
INSERT INTO public.count_changes VALUES (29978191, 'notice', 'sent', 1);
INSERT INTO public.count_changes VALUES (0, 'notice', 'waiting', -1);
INSERT INTO public.count_changes VALUES (29978191, 'notice', 'sent', 1);
INSERT INTO public.count_changes VALUES (0, 'notice', 'waiting', -1);
INSERT INTO public.count_changes VALUES (29978191, 'notice', 'sent', 1);
INSERT INTO public.count_changes VALUES (0, 'reminder', 'waiting', -1);
INSERT INTO public.count_changes VALUES (29978191, 'reminder', 'sent', 1);
INSERT INTO public.count_changes VALUES (0, 'notice', 'waiting', 1);
INSERT INTO public.deliveries VALUES (3, 1, 'reminder:08e46393338e45dc7afab2a2', 'reminder', 'wake', 'scheduled', NULL, '2b1a0caee5ab0c96', 32472176400000, 32472176400000, 32472176400000, NULL, NULL, 'ak.reminders.v1:01a2ca5d-c9bf-7943-b3a2-01908067930b', 1, '\x01f54c70a004049c2d80b0b98a782b86ef8c55ef067134f0a3d41b86c0f451d54fab19e33d2f2cee327e6763f2a779a6515edf2e0ccdf49da7e58dcb16b55a037afa645a3eba3f738ccbadd20ffba1c0491c49764125ca8180916ee094f9d79c6ec1374430d7264b4568f56b45e2e557824376564cc0b39967dd460924cd74860cc87ebb25f44478c635c24f936e95f2756943c6c11d34aa5accef75d139ab1e582e60279520df6e54bd568c9a446d00c311950d3ee515ee6bf229430d5f9e66b48d3533', NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (6, 1, 'pin:add:d864b3f252c4b5274cedbe53', 'pin', 'pin', 'scheduled', NULL, 'be0d61a8fe7e02f2', 32472176400000, 32472176400000, 32472176400000, 3153600000000, NULL, NULL, 0, '\x012e07366b2b0d850840db4dbbfdb4139bad86f591b73e7c36665a225a929fbcff2bdbc51733a01bda9a6a684ad85e094dedc23441bd9ce5227d7926d405086f5aa5187fffdf2d195c884cb22fef0d31ab9de1a4ae582e029f39b14c9d929e7d4da164108f772e33c2ed0449efb6db60f0f292f677deac332d4fc34a891fe29005c9615c72f58f7c27529f51205000700637b77e7c1e9f6de3b8a63e5c662b1f02cb268311f774ef1acb9b970d9d206d5a652cb572', NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (2, 1, 'ak:scheduled_send:01a2ca5d-c8ec-722b-8d7e-c97920ecf542', 'send', 'send', 'cancelled', 'cancelled_by_command', '774a9a8c8ea6d3ae', 32472176400000, 32472176400000, 32472176400000, NULL, 1798691473752, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-c8ec-722b-8d7e-c97920ecf542', 1, '\x010c03fe85969e7daab7886cd9eee9f0a4308c22436456c6b7379e32c9a2a7c5a3b5576165e4353fae6bd987e1e1a9f82230f7c9a1929d428ab5c67c101bdd5d2fca6049f3b34810c8bd57bc6c42347bcf3b01222e898a7360206a9ecf822df87dc90690db99eb302823bf07cfc0188a2167bc11b064d9d835e4108cc2073764c491c3b9b1bc9b2f59ddacd620d6fb5afa26dce0b156f701b4e28f21d11871998fdcb6534cdf60a0e67a0ba47199d1247b8d89ad885d25aec6e2c19dfe95b90cd3c8e17473e593597eccc6b72ecdd43b308fabb56970382d397fb56e7b4425ad7911949ec896a0a242f6d746dc007f937e6607626ba29c75870918abb429eb8012a942bfc84286fcb2226bb69aa478025d3c5effdbcc2d8bedea37d1079df6cd957a298067fb472a1f3c2a2fc9d7d3fe81e8ee8bc9df59e0dea020ffbb91c9a7bd808bedc23b97a0c574632e8646784d6bf7e4efdce57d64204f0d9edceab5d0d4f4bf9672ef8e0cd8263a011e6361467081e7f8c54d14537b69da04058799faec053d8b1d5595eec4b2f3f0e25cc5baad0caeb2', '\x015d833943b65d19963a52ad252582f3c082da6bf92cf3c83d6ebca96c10f1d913ce5fbe99c773ca28f45ddebe8efac18738fc853323aaa73a547463b13251f6329f60532ffa4fedd164fa4915bdf396191e841e884d61a011836767d503d975613880358311ad0f1f53c00d14a3b7d491616892487503d110a9cefc4415ca5f55306ec66c20041697ff720347a3a336235cb1c3037e947589ee9920', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (9, 1, 'ak:scheduled_send:01a2ca5d-c857-7873-97d6-a17149f51d38', 'send', 'send', 'failed', 'policy_denied', '212f80cae54f559f', 1798691468441, 1798691468441, 1798691474694, NULL, 1798691474743, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-c857-7873-97d6-a17149f51d38', 1, '\x01a4c76a08a9bf3803e903948b4ead038c389d5680a3c04cb22219376a6bfd4dc35a8b6bcbb3a4369ef977d27497614e77dba2649bc1bea282d08974dbd40343aab2dd62d6cdbe7104e4795d0b7b57433c3c38938ab5b92c8d90e401ba8489cdce3fa38270ee1941caef5ded659c91687c58c92864f83a9040c0ea29212154d3a09e41f5d46aacfb7ec166b2f9af54be89294ec9f178cd2a4f7f1d8398e887773a8ea10611ddb2bbeca271b2efea9dabaa04142448e68a93c017317c662c4277e0373f149d3bd2d5d8171f315e22ba9bea744fc71b4ce67d09e4a16546a95be665316b574d0821034a922f016888c2f7d60029d5ed3ff8a8a256296e0a978e1f3bdd51cc6f01f81cd39b830f98d532a837e70465bafde7209e0f03862ee7e449bd78b25803a8b4cdb0344bba661150f9f10d3abe25e60c87d252d9c5de1eaf7bf5261f5925c875e37c279e9682a8f8e3449e5ca38c9efcc1b5878062ead4560bf80e1f9f4904487ff22abeccb13eb3defb71c45b3c47f90f4377ca50f40a7c0c50bfb3b189e91dd603fb6d8b71b3ff86798f327a6cd81fb76239', '\x01683ffb8c91386c7c7a9f5bfc6477bb00056b662c10c692d996e709179484c3fd7d18b7338b5c8c90cb8422970bd3b268b6463796c45264eb17608b280b3ad20c9b411987c0c624e226d06c1476e6a0f7dec9cbec32e675641ad8852aea394235edaf660f41dd104b91f4c999defd8b367f4de673b781e07462549476d881066cf4c914de9e07e8a3bee08d1e06e7bd6267ee338d018d2783af7895', NULL, NULL, 0, 1798691474694, 'ak:event:ASlRBk1YHCtjm8JQ3Ex2rhmKn6RJKye7IgnOq_WbEVfY', 'ak:message:ASlRBk1YHCtjm8JQ3Ex2rhmKn6RJKye7IgnOq_WbEVfY', 'sha256:964f83b1bec97dfd5ecf7ca1a34ac84866a0ce8f5a2e0c6edb7f0e7937b628f8', '\x01e2b985b55916a79b0a0f1b27e97d5e699922559617c0737caaabe829b1b3c055e2e3f8592e278dd09ef7c007f7c6a1f5acd0804e4d9be358e12f244d954b89c9c5c365cca354ce277b29ebef83fed7a3f17f0d9c8005468c15e90c039d4005f86b08a9e6754e4d50cb8a852217cd259ba9fab91078c01b4c586cc47b533f84d53d0902b72f61d820f63b4243dd990a001a861f988c8cdcc291658cc62f0f14a3f9561e9a8b72bd930fd9178a9c2e11253b4e62172792f82ed97d4f6220d8e2cc2e75c7d585fab10ff471d5afa0e1ae10c775faa0d9577c9403d8bda4e74ea12896a27fc13c2b3dd291cdf17abbf5d0d7bc7581e2830197bab7c03509b7ebf70d2c508b96f40f937c16d78990daaed63a9896b456aaa80231062d53fefc224709a830f035bc49e27d8c03bf6e8fa461d5e36a4f295094ffe53cdb7452715179903e03cfd484de92fa40ff7a43406a2519396f36d330edda1c7a859e8422748397e7a0bc9f8f3aff59087af84b04869c0b1362c4be6375aa843b4fe97a1abac51464d71c3983ddeb5b49dcd79b7ed30e985dd7caf26fd694c4123619c4a2a996356c8a4c732a1670173c28ad342f6782b666f8b11ef2b1dfa3a330f72f497b538eafa2c53e44be2da240e86fd479b01cb9ff612cd887354a282c0cbfe688e3bf6d1be0e2e97d675bc46d64d64753216c41443d79d61ffd3f8069ada8bb59093de69c02907aab531eb1033df3bad7ef783bd2c83a310aee4170da4de0ce6f0675362a9ab5bd0310e3f54820941e7e7b02897be997d8b7d19aee6373d73171b573776b4d6f8d20e3aab3bc6dfec09cace2add1f996bd7f6d37429166eb8448d637b5061a365233283490c378941d112a29519f8e71e6fd137dfc9394803755ed906c355374708620da605ecb750aad6db0aebf78ac482dcf2588058697e3fad8ad509ba391ebc3c2100d804706ce711a99fa79a8fbb5bc7e89eea9ec81679b5b2a1bf5f0c7647d426b9bbd222e53f42a04e65806db487480203c936bc1ea3f125cb65be728834484c6e1f839317e26d2dfb49f7e1f5fd2af4cb78042748ec5abe6a2538f15d90e7674014f44b95166539d0a4c5ea28e88c8a19935abf83c3e76f574dc3b4db47b04aeb260ee5468248228d9d494bdbf815ee9375fccaf9f1a18d64c5fd2e7730882c75af01dec2f1df8530426ebd81af06cf4ace94dd6801ac77c1e3c0b52b13f6d295571cb5d0a9bd012b16673e5025cfb778926d4a366e374e2f47b698fc2cdcb873dbe7ee4300b70a970a232fd1c95795ee2b02d7a018497bf1a934beeb97cd5c34230aa886ccb2a371dc76b33de9ba3db0a8bbab21882f33098ddba5b41cea8d3e269ed7e30286ad5bcb27d8f91dab221ca035ab39b426f31956dfd049d252234dac681a2b73736688ead8458f8d51031cc1cfd50ec627e2da650abe7a36cca1b93e6a4df4e754bdad6a1c745f41be8e04320750119467c8e1594b4b68c7acdc5ea6477d6760c4cf864aae79651104a4a379c2b7ca65067cfe23ee7768fd8e55ae340b794a0c424348a2214e9307ab4f229e1b31c5b3857', 1, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (7, 1, 'ak:scheduled_send:01a2ca5d-c853-7fb8-ab34-3de876080cd3', 'send', 'send', 'sent', NULL, '66efc656054753f1', 1798691468441, 1798691468441, 1798691474694, NULL, 1798691474724, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-c853-7fb8-ab34-3de876080cd3', 1, '\x012b13fa89a2df5ad1c1f94388cf9ded60393d95efae357a4c089745ac15ef74ee1c4f8cf68ed242d7662344de314f804fc2d734615a3f96953a300a4ff734dfd581268734385b75cfdb9d3fdcd721f99cafb65785cebd02b784fb5051ae7f70fbf1b83dd036040c2de4fff92d7b128110e9954d94dd1430f7fa78f81d4011b8512ba223da97b8f6ff9a7e446bd31dbffb104533bbbb85895b5d865744c480c3ebb6165d49dc373acf164d29abd861412424e434f05b3fe32265d9772ec2d7520073dadae1bc4c4d86b6d4d941d0d4533c12a4a4516ce3ae59455920c89199390df14a576ce372c99d16220fcacd9b60a117e87dd402039c7d0fb38d7303408d9ab689558517283273613c8d86cc688cff530ee15ac53164a7bc53164a85d0de4584da50a78e9cc6d78a0d1f5252a950b92a6b29b67a39da9c05a6c499aa17d550a647b3443f679becf33d0ed44fec188e190706d80e9937725fde1685afac6a3dc03f591b425c2523db8298b19067a1199f5a942cf8a379db64aff90ae3a078ff71dffe44436b5ca606ae5ed4013f44e7150186b7509055', '\x016ae55d15f91160b77277f8a3fb437f503eec99026378dc7fbf4811ad5734c50deb5c47e24143100938939a6b8b4a55a0e509d7dd46450dea0d394a4dc47f7dbe3240cef6ac891d195866ba5784461cce1dc3f3cd08c1d89c8d9dc49b259ee9bf12c36dbf59468677d3937ff92e91905533d91e25098aaccc4ee291eed776eb6a66855b0137dc121856bf8bda2b931b7f91cdc72c585909cdde2258', NULL, NULL, 0, 1798691474694, 'ak:event:AUOHAots7xqANI9amOJ-Y80ob51QNAkDeg1FbyfChTVO', 'ak:message:AUOHAots7xqANI9amOJ-Y80ob51QNAkDeg1FbyfChTVO', 'sha256:14e957bed5d58520b1abb1b5caa4cfb9d2dc0c348fc3eaa940f5c98fc5d9db12', '\x0173b570dca2e62d9bcf585ce6d2eb76c7b75ca0269d75e7023c12abf897c767b4e9864f6f96f00b1b77c86d813a5c4f04674461794410960f5f840b4008640608513fac36d9ebb4bd409766a97bdc3a3c6dd51fb7a1eb1ca4cc67707b36251fdead113e93de0c3ce0476fb8f6a162026e4f5736ade5f1c92ab4c8cd84350f9c81fc24d516a13b8d598b3d9c247973e68ad0702a1787c76af6665abad54ccaf051809464858cc56907ce037ba79afc54dbe66b630867c165dd7921662bd8acc5d119cb9f0cb1f8269d94da823f9222fa3674747feef57e21e0843e01982b997f53106e92208d30524ba75673aca5e868ad91fc4ca7cd282a06e8818312cad1fd44b3046ea53707a612c004f415587da39a020d371daea0c9e107daf56f32356c4e633e36806c41d248492374317a7674af8c97c34ec3329a6a1f7be3911b959598f1cc2350327621a0607b6ad2bb5e9f52de685d5b5ebc2710f9a4e56b71ff7e619acdbdad7b51aeb675edd3b9c0e8cd578e54088025e73b7d4642b476dea31f37b3c77ea7868118ad3e9afc76331c6790e682107c8b817d17bd1dd89a4e835ec9270015e405c2aa5603c41446fe8ff8eca37eccdfcbe5afe7686fc74066fbf493872afaf8981db3cbd4860426460e24ec52b4973221ae0ba0999b95c591eeef3fc7b79f572f3ea93f70d954736b95ffd5fa940b905250d3efbb8b07e687a53b63b3f235a5b4a42ab01f8a0eca64707d27b8bc28ac7a41940f9edf9fb368c77580e73306140088c66857e56c9b9d3756331bb2702ce0496062b10144df83ad17ba7ed6472e49ac66a5b9301a4cd981e735acdefb9b6ce57713530f3bd4ec2557cd4570e584ee60533db8c84b524a51b049a1914494a5e1a874bb8b078aa735fe2a3c6570e1e0497202f22cbecb1adad7f8eb98f84db45aabb45ad06d6ad7518b4d86074036999b87718505e3fee4d21cbfd94c676c12a57f437064f04c18d7f814d594b0962b536d23421f82cfe380fc20d7075a3f918af61fe8d278de7bbdce5b94217042a917aaf738a89113bd25abca9d7b87384ba8028ce8e45c80edd8384b4a65a112c2d8adeb318ecc668e81109d569a64e6e11f1fe354188c9286b6109972a56414375099ca28f89dd6de6c6b37b3094e72515d4d580a84a6b9554d49c5a3e1d5aa6617cdb5e744fa408f6eed100904f9497caab2283675ec8b16f3573174504981bd26e80c2a4647f9016a8423afdb76ad80946bf06d5e8fca329b920a41607718e930b90bb7263ecff0e03637d910a5df300da0645046d8f4e61010c513ba00b8a5e29169b00098fe0592eef0a68d35c28cf3d9b7f7ee2b94c811a64823210a51b94b3a5bbeb4748fbbf464e509c5b546ffbf2214491a2b1e07068e9dd4c147a3f44758abe9764ca96a99c1c674fdf47c2f7f3dee652ca12841c71c9f20e0bdb443a5fe2bca10a98ef1469665f381abb07873f5aa4d89dd39d4ae477b6f509941d4dc394541c92e94dd81ab3ea947670f99c5de96b91d6bc0411e1e5ea941d1fbbd21ef5c59d57e2b035b4ae1a71ebe8304948195c2f1a35d', 1, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (1, 1, 'ak:scheduled_send:01a2ca5d-c885-77f6-ac54-2daddf377497', 'send', 'send', 'scheduled', NULL, '774a9a8c8ea6d3ae', 32472176400000, 32472176400000, 32472176400000, NULL, NULL, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-c885-77f6-ac54-2daddf377497', 1, '\x017abb26779e9d5feb529c9c3f8c98c635b11a51dbd49d5b37f42db4517899dca3430a319250b5b830df98b015d846a16a7e384e122b05b39316bd17ccd68598b1be3f8675030f4df886b5b894fc712545dbed0230ed026a2b07b98559c8e23f2122e0a36d533c75ab0bd871b01bc335ea13f34f68f8906325456f9bb5580e262cf3be66eaf4d3917ba7d8af5fccb9f5eb6815f93e75d848eff69899ca0a5cbadb2924558a8d88527dde482d8494bb813ac23a2e1f5d32baabc8958bf2001ac4cea64fab7a4cb88bcee4a7e88530d4e34297790b627fb23d740d022b0e07868d897191d0ef007751763782e138d15d67eb6765e48a1e3b7cbae6dba34a0b715040b5079b916b08de456326fd09e1db2cc8d21ac273c3aca362aff7936c7ebc6bb67d2ec5b8a9bfdb5ae8fdef36c26ece05ec63912ae895ab8e61eae55d8608d1d55e5e7a4a38681c804eac11bc4f3dc67108c2bcbda16b8233bd68e27db4520a92db0c7553666dce8d513b9458a71722a8ee427c2b2f0cb9dca330ae5290ce24a098d6fda4203eea78a5bbcbe7058884611531b2', '\x0138ff2632d3b578d7502264eff5482e41e4c03e1b94ec4304505cc5818a1b9e6e5cd93c0ca60d578a7ec8c741e3e29df8d6755a00b0c9ce50d4dffa21e1795102923f8248b0cbbce8815cb92d6413585f05d171bde9b5d81e50b66a0626af298498b414f53d5987a3a112a0b7669a52728e6849a2870a3c12d4f6ca4c3b923cf26aeb7c9ed5b8226e5f463bb5729a869be0d2c04b84d631288c483d', 32472175800000, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (4, 1, 'ak:scheduled_send:01a2ca5d-ca5d-7b60-b7dc-81675463b49f', 'send', 'send', 'scheduled', NULL, '774a9a8c8ea6d3ae', 32472176400000, 32472176400000, 32472176400000, NULL, NULL, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-ca5d-7b60-b7dc-81675463b49f', 1, '\x018f18309e515c51062db6798862869c6fd90d364f1fe846e7eae4d9521cc661350649fe12fb6488ea37ed80b50a1c2e0fb3049125489854814c49ee11a9cd2ddaeadd335313bba25602ff93cfd54847b3d7a64e45c950d4ae21c86d03d76a2dc9b0f54bed25cc89ab5874de6d327daffd02daf0a69adf7c75c59c3b44b7eebaf9068ce013c77d67cf719be3859284a6c6c73df9d9d6548913e90f782c42cb1efdc719c139d7173b8d19389df1573c1bc15bc01e3a3ac71754f66cf94a6e877a3fc9084978de1f545575fcd966f1bf621e471b06c11d4327eab94c4854066f97f7d9da756067d2662b88edc63a0f4ab5883c8e7b435ccedaa5f746d28931b43e06194729eae0079dce3de657e4e4415dd6230a1de721414a7f8323e679185b69659a84580846ffbd7f9b0a48b9ce6956e137266ea268efee4b1f1f0a50e15fa3d9e7259983a3441ee1d04db566e49b0172d6b05a40e3af5170a5edadfe44e578b107ab9c753e66c031e254e4ac0b5cf1535107f13590c0640c6fe5c85596ab9c0f5df3c53950323d90fb5289f684b226dd', '\x01f69bd70c00d4fb974047da09fb4b2e6518684417b7b0418118e651900d9703d03ddceb09034624d9f332ad59683faff724a9e0d624db13784763c348b34607980e67e9ee598e0321a89ca27ea7003dbe083e8115e4eb4d2feac3c9fcfbf117a7a2ddd954ee5e53073077866c92fb9060d957b82005ce7a1e729a6337595af0e132736d12ab9fe5bd9c3381a3ed1f76af9c4ec2f5e9c530246473c5', 32472175800000, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (5, 1, 'ak:scheduled_send:01a2ca5d-cada-74b4-b872-8eea98116c97', 'send', 'send', 'scheduled', NULL, '774a9a8c8ea6d3ae', 32472176400000, 32472176400000, 32472176400000, NULL, NULL, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-cada-74b4-b872-8eea98116c97', 1, '\x01a4ff410416f24f8c389d3df4fd83895bd28f6e9e654b99c1c615960d805b27a30fdfcd876cb2d0bfee066227dd8d02897dd344df480b5d8cd78d7c125389dc620100209f125a34e9395c9b64122a0eaf0e02cadaf46a51e214c9a9a27f9c21735e27b86108895f8877ed15a7074959885ac347f881bc30c1e7c2cc33a38cf6486b9058f9057bea8cddcc90ac451421a0726c5b090c6daf5fa24ecd819318833f98a4701ec53a77823116f6091ebe11496984a478f63aa6d50f7457c616cdb1125386b1ea80e1f04399badf6be9fde7bea92c2d4dee1d1923b9b12ff3f721ff028d0606410822186b6b6430d14b514efd10abaecbc0e156bd65aa09a389fc302c71446130bdbabdd7f61a97450b1a2c07f38c81814ed94b2ac960d5c4c0ef4d4b08a5e982a871fdf7a3c77752127ccee93d48d17f9af82c0c2ab3676cbc598a4fa4073ed13e70f3408b4f5a647de6a92eef0f14cbbe2bed1c1cd5dabebe33eb2917f609d4355f6961d757cec0ccfc64b06f9773d22c68e7abb48655ce4d00a5a685e7a93be9ce4ddd45b5d3316e902469', '\x0109f1cadec97d27a68d9526eb664c8aae2f02b4f2af6a7cd3dd851a00c005051f8f2ac69151ec15285fef317afe337639c7533b05022c90f7ef6dd2cb2dcaaba0dc608f51a3d95208e97efa0b4995827cfa8edb910bce1138cbe159eb6f203f3958b4b6dc481b9b7fa3b885468917745cbbf5bf8d9305c086cf5d537dc2769f80493c53ffc0a0c1142d3ee66f8dcd5498dab5707396d23996f3bca7', 32472175800000, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, false, false, 0, 0, 0, false, NULL, true, false, 0, false, false);
INSERT INTO public.deliveries VALUES (11, 1, 'ak:scheduled_send:01a2ca5d-c85b-7025-b7f1-c1d6c3aae0a6', 'send', 'send', 'expired', 'too_late', 'd14dbe54c800ec71', 1798518668441, 1798518668441, 1798518668441, NULL, 1798691474701, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-c85b-7025-b7f1-c1d6c3aae0a6', 1, '\x0126d5bc669be7d8b7d932feea56b95ac41387605aa5b1c5cdbcfc13600e0489315daf4edb16a8be724806a2cccf6fbbbbc2015552e0f0dc1e6c2c4303b225ffbc482716b6e76958399d8b201d4bfb11a8979bbca5a22d7933ee997985cbe253e7234d644e470efb2867ccec78df92a948db25fc189d3742f3d15861b401c2d0a69508a4058fde193f4bd876b7a1fdccde00b835ece2b93a5f6aa89b10d7947c503897fc8c63451584204ce34523a3cfcc039d925e022f94ebf27d27fde1e0bd6c776e96af405d9fe2fabdea8e2dc3049454ca35a6c43968a910ee6b01d7ebfddfdcf1b65af7ebe49270e22e7bc186c99ed161d2eef17717fda5a1ff46f9f8e614c9e185eae8b43d469205ec34ba5ffcdcf5f7add516269a249b34060c03b9ff270e291de4244fa37fea549fbdb8205f24f431348fbf8226edef493d0123c6932c1fcea64fd85dc896225d4427be4b0717da2daa789d44a2bca9295e0b809ee2e28a5e63587ba59f567b48c36abf60dfd96100776b31f09844e4b0636828436003b346e746b8ba04a1dabcd32eceabe62040a2f80d2adbfa3de14d', '\x0168788dcc902a22bb490e105bff06ce0035c506566af8ecd8ca19fe2afac99ad5fd876d860008f5168c1a107d9a51cf919a292b16bbf88618335d0b5e55d3d0ecc6c8caa5d9343f75b60c36c788806c1ef03d583ad60d13b18598eb7f02adddd354650cde4e489ca7a3cd16b271aedaf184d5a3f7f60f667c76cebb4dc6b1f1606f1882f18992b9c95108cf1f3d5b6230f3abe2ae9ed058cb32f639', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (13, 1, 'notice:a3489d1db57bc524', 'notice', 'wake', 'sent', NULL, 'a3489d1db57bc524', 1798691474604, 1798691474604, 1798691474904, NULL, 1798691474926, NULL, 0, '\x01c6fce44b2d8748e0699f3da9ee2123dd7a511588545ada7c5f717f7a3c47ec1250dc15a1a25a3a763c52e7ad461878e010f63b84adf21b03a9e39f090648e08e771d295240194a3345ff7081f3d2f044c6563097e557f38e0761e44f62c27fae74d56c63cb521cb4904d6e0da2b30938904a60c5b2ab7ac213d98abca8faa2a720f98d3e9c53b0ff', NULL, NULL, NULL, 0, 1798691474904, NULL, NULL, 'sha256:208fbbb64035c602b12fdef9ea85e158bfdd22f0df4f4745b0d7d1709b81ece6', '\x016a05205a737bceaed575415189456272089e837d14f2b37afeb3bde4756cbeda30d2843f7ae7b264a5c0fa9780c06fec5648033a63e53c2ef73eb7f191a7ca38353f45f89433adab8aab4aa255ef0b886d215d8f00883ec700d8ed46d6d86d928df86ec508278439243272d2d69fb9de01de794071be3f3e5dc6f3d7fbdc22f3947d56b660e828159adb4f89f1de06aaddcbdeda86a19fb296625f6857f9ee4fa75e30e99e0f96b662d8e42b40c6b05451e6628bd75fae4890b36160f35682c071bee1c80ea9a8761849c472318c8fc0f793242d2a63936fe1ee3987f04c3b4a06e477744e660eab10af61748423613d27b20ef651cbb9fd5d4aadbac9317173224a4b97e0', 1, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (12, 1, 'reminder:b8632676501f0e9552d61a63', 'reminder', 'wake', 'sent', NULL, '9533c00f378ff649', 1798691468441, 1798691468441, 1798691474921, NULL, 1798691474940, 'ak.reminders.v1:01a2ca5d-c85d-70ee-a800-bbb2106b6122', 1, '\x01becdf105b6b69ed84e3bad7f09f80b086add54cf3285ed5f44cd11a808a3bbc4ad6ff1fdebed85641913d081d33225fae928b35b0f76aefb6b01a574c0d8c654a14addc1cb5e30c49012f25b6543062b67aa893e1151b282ce045cf86146d00efe0ec89f7eb574e8e57601c605f127e19826a0495855b54df49f2cee8f078c2011856f78435a7308418883eb20e403a3428517eb4b82e59fd541959c0e0903861775347c1e85b6d35658b495ee9381e209d9ec0502dd9510ac2444fc8bb11d238bccdffcee0cfa2375e84d075e31bc8490d3c6ac', NULL, NULL, NULL, 0, 1798691474921, NULL, NULL, 'sha256:86791b00fd1c8d080aecd68872ff8713ba0ff706637375ef70679fa2a824ea3e', '\x01625abb5722030168b1c9f026d538d117af64ea0e198029682939a3a26c397d58bfc15c888e3c0d447fe867164af665fd626215233393e0b9845829311e999ad539d8d0d16ff3d16a0231ebd199d605334a99856ab6382b06023d699ecd9f421bcb901ee0e30fde1eee093367cdce4f8d23e9fd313a209da81433243e91aae3a688b6a05c484e64a4aa141484395e8503f0b2d5c3314db27229330f70bd8df31c09a4e124ab8c41d4a0de6827c860723110c34ea220541c1da2c296b01c955bcdb85073f185dd6a2b79', 1, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (8, 1, 'ak:scheduled_send:01a2ca5d-c855-7567-bbfd-7eebcc88e368', 'send', 'send', 'frozen', 'temporarily_unavailable', '6fe19eceb8e99436', 1798691468441, 1798695074717, 1798691474694, NULL, NULL, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-c855-7567-bbfd-7eebcc88e368', 1, '\x017f26914ac72fa92a8a74c181bb63a957090b036f12b78dc6ba0223e4fd7bd3bb574c491783b0bfadf1539b50b2ee8d45593962842965a9832f10aeb283191b259da1dbee3bb1e9f74711a089250ada8952fa9f403be8a80b4520f561668f000b91587fa5fc716d15a167c230a9548193718300c966dbfaf2a4a29b6ac7655b4a3f0142a270c085f356fa88d18af727c98fc3f323c4bae3e97096b6c1bc5ccbae9fb371384232f3f48f7772e042c4282b9675a044b95b64d9a95129f1c640b35fd6082ffc0a632f6df1d975546eb3610b95e123c8535b190101ee5e17bfecbf672230c0c5b85224d2bc602c90842943078baf9bf33faf69e992b77c0545147e7e17c26ead2830d2d9268aff8319db3d5aa5b4a9d8a968ee36a87a0fbf96dd887e009d7608572cdbc93bc0db6a2adb72bf9ecdcc5b34e39118c69dd5a4979e6b9bbbce3ec11176bf6b6d62cd9e373587d979bae1805c114425db5dc22a40b903413f06a67a67b444836a7e6ec1be94207af54efea04b87d1428f563cc35c856fd06e177d3552096a3cb520576297d92d0c5248d099e1260e1471', '\x01a6561c83f91f1b7e19b6c46f37e95c82e202db98c38e9a508b82d250c6d1ff7ee6d565cff7a05bc12aaa1e0afb2deb950b27bc3ec4e236b2eace6f2efc5ecebf6c60b235f4ae60a8b0df73fd626e07136c979bf21d3bf5ecad53b158545836568f034f60a2286d35e02c69bdc1c930eb4ad32a3d1792e880ed455590dcf53f67bce23570607a63d1232e95182d38b89f42a9b4ff6c1abfec10b7bc', NULL, NULL, 0, 1798691474694, 'ak:event:AQUmF-g0YNpYVIU7aIwbMcn7rZwPpaz0hND0nRzidAYA', 'ak:message:AQUmF-g0YNpYVIU7aIwbMcn7rZwPpaz0hND0nRzidAYA', 'sha256:76ff38b0966f346246571fb08ae0553ce74ef63cfe6235808000849e2d6ab29e', '\x01495c0ba3ba2ae28bdf7963633527cb8a55a62e8d9810e37d6cf2107132d2a8424dc7b3adbb022512dffaa45d410938201c968c001fefe8747229c6862e12f81b0ffe3cff76b48bd67a13be341cc87415c192c593773e0feee0a1287ab9df65e1982195cc2c5247f3e3c511f72088590f7429befae3e3c5e40f2cafe3f390395a0786f9d637aea73ceeae6291f5c2291b9c7368d07e8e5b267c85dc965f971e5d54c5112f93780ccc5ea829668c40556e0d48e085f7b921c1063b08b5e5a098b8fbcfcafa50528517e5b6ba4b116df758b708bce5acb121bcd93a7cf33f73337b64a9d40f6c6cebb63452f6ac2bf7b3deb46539008143bf91639f88841321ceb98acb1e2676c2b3ff5eb28618e79a53f26aa494fd888169ad94f94b65c8b81d9ef40bdb5ba5884adc9dd86cb2f5ad098c03521be34acae90b32c921a2aa87cdc329429c08d983751e4e8a73cfceb9f0e85a8b7e21803b6ae070bb96c71b0eaa6476c614253715f2f6e639d4973cdbcc28087fa5c65947ab7623056fbcc2537951e0efe37f82adb84a28d7705be7c91aa73a062c4a15d2c89b32a23d1dbfef8065214589a0aba1ec85dfe21b1c07dc075f125a4c1680ab7a15e446c36157fe37458ccb2734912c8972b5d10eef0037fde65c2433ea4f2b3d1b63c001b8181072912e4d616fac42ff85c2ea14e75a4714e3662013c3c6979f580b81d8203e2ccc4bc950748bc57154c4aa041d61dca5161c149c1d236512ba06abbae28fded0b25f076f1b19782e87f4bad94e0627d3fd05ff4ca49e376847fb7137abe7ba4d330be3ac0c0a08a0f90ede82029b81b845e386578cb5ef0caf98fea33b7cdcc097ed85a328235015322e9d854efd7f60af40bc76545d7c37c8fef71a9f1bf8d837e0e9b6acfccd50defcd1e15c9073ce996925998e4e72d4f75f3382a2b9779a6f66502987570c41e16d16a485c8ab5a77f117fa3ef7112b74a54a3b4c72f26b8ff38181ca9ab105434dff90e8bca1e342e349260cd9cffe2f62e13e76f223c6c8abe85ba847122b5bb3accedd41a2c6b4069a803c75838529a33782db1b62d674be86307ae1f23ef03b2e148370bfaf019fa009ab1298093dee8faf922c5f4d6dfa2968210f281aecf93eace2be9ae16f96326ded59bb596ae2b3fd2ee07e3da74a13c183526f2f89967be5ea03bd333ad6c243ef1a4ded101243e7ee6fe591c4965c7d1f9e9a94fdb2a85b6f42ab3043382f7f402e8ba022f42d30e3f10aef4c2cb3145789e85da33e801d560fcc7b9ebbcd7b7d2fed722610dfe603a1e6e1d5952d2ae965a91c9a6217d3e59968574882dfc2719e6168a8dfc3dee1ebc93dc0281ff2b96f13c0c415a7c0398943efdb9a3c916aa2bdea05e590d65b4d215d6e4431fdacb1fcfba95a69d28a44425a3293896654d8a23243bdbaa02b93f0dcedf57422b22cc479d8fc4c90cc52e04a99a3b20931962f4e6bc8a2a5a497c4ef71e7332215b81ee146e3a1cf269592402ab4049fb7364d1d35f33001fc99a4dce363ba81732d93ab79fca9d86f98624618cf12112fa126606041598ce6e1db38', 1, false, false, 1, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (16, 2, 'notice:a7544e138bc117e7', 'notice', 'wake', 'scheduled', NULL, 'a7544e138bc117e7', 1798691475163, 1798691475163, 1798691475163, NULL, NULL, NULL, 0, '\x01b75e190fe9fab11e47e3394d156b94cbee4e78674451185408379ef0990491d31202214a1a89a6cf6fb8598e8831b92e1087940c0a5c3fd9554b043b88df14648d3910cfe51f176b78076cd1a4d6cc4a1641d65abe5d8ea6eed082', NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (10, 1, 'ak:scheduled_send:01a2ca5d-c859-74ec-aa4c-155f47ddf933', 'send', 'send', 'unknown', 'policy_denied', 'b4ae0ca2a822ae9a', 1798691468441, 1798691474738, 1798691474694, NULL, 1798691474808, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-c859-74ec-aa4c-155f47ddf933', 1, '\x0169f423d51c9a3e913aab11f7c3815dcd8b0cfde97c5f292fea4d2bc389b3f08d4aa7fcbef4c86241729c8914140d125e233955a2433b35573f83c076654e662e26101fcee63a6eb50107b60cb3a57a6a61bb08cd2d5f769c355450e218ffeffcbc10e61497ada3613e210da3bdc64d6f85ef6b4f254a40982fa14f11806a743550e6f8fb8583dd95307454c40fe274e6b610481186acc1febd4631530174409401409a003debab883a25b813eb6b37ccb4e309518d59d9c2ea1a7c2e810ac4cf5b686c79f98fe9f3036db722c53cfaf3e7ab8d4cce286f892cc41fc045bf0b19ccf928134ff1068a2b6a42f0c8cbb02b0fd97381e06bf2e8d408d324599ff5f64c2a25b31520f29d644a0c8a408aa206b70189ea8274ae572aba1a0b9418edf4a2a1c3183351e1d29c29564043a94495813b5180a596b3de0a3f2e8a8cace16885633e429bbc6018d629bf0ebc91f123116325dff1648f9e1748e0dc835ede2debbb4aa60023d1bc1ef3e53c8d499aa3825f6a4bdcb3a4abac0bb8aaf0c8ec0b058faa35835a6eddc10cc2f0a96be6c49082fe7dcf1833276f20', '\x01267ab521596dba6279771873e2ca5b7c6ca83999ae5c1dfe03b01c39ad8b20e640bba5aced22c7857c99ac8b1ea29935fc77e51abc9e8c296ce39b6410e5d15c25aae3519b52efff501c6cd9dc094baeefc9adb6a2d063ef53f763dd392bc05e8c3370d1ca83a6b6adfb30fbc490dfbd1029db3af116179f6f6ae97ff5e9332821d67574ffd6057e475f60bf42420b1615102e871144315933e1cb', NULL, NULL, 0, 1798691474694, 'ak:event:AS3U3K0jOwnjHOi2zB3YGPjvGL6FRccEHI9qjG9UAk1c', 'ak:message:AS3U3K0jOwnjHOi2zB3YGPjvGL6FRccEHI9qjG9UAk1c', 'sha256:2d75bf2acf231363e1bd600c8ba1d1dbc86c1a3854ad1c423d70871353e0c88f', '\x01b25b098ecf6b5bf61fd390c8787684241b43c23157f5cff585bf14329518dee9f614d5ca392e625278a833d1b838c5f97236bd0e67c450df00b482c58589c20ceb17244885ff0ee8310982fbc2f3c5333f6b2019f0101f4566d3a9f1ae4a26d370cf92b16824d57f1c649275f1cd5a077305a609b722c7eeaf6aa6b9a077a279b9daef9cdb3ae366fab9a6e5420625ef09be2e3b5dcebd51f813049832bb7cae4c4ebfc4693970a751a1bef06531a2d6af37b93376478ce7f38e6b14cd8776806c9e4de707158c276b748f891ab14936d7dd3f050f36443b88f48834cba46668cd4ecdc5c1a7ccf64703444ed20a9f287e04d22d2ec6ce354fe7fae077f13537478bab5e87ae41e6845f8509cfbee2ca0ad3e4c5a2c3a64636054b9b9d1f813845e12fff1073a3a6dc36ce13750e58132edf83e781c58ee2f45ddca69d4b19c3bb941d87867037e68334613395fc7c6622d8dbe6918c36c7e6c0de9b3b882014033b07ab471c7f7f0557f713c027142282cae12893aec221cb0131653f3fc7e70fbdec8136309d46f91b2212564f6577e3ee19cda18fe4f525b6c93c33bc7b8708f9d4705b7ac378c6a124c727cb0c863a81138d74a0181d2f236a848389c0aee1b1b764c76bf5be528d7bd075fd82dd7289680735b3978337d5d76cfd6a4178508c8a46ace4ee32e7e696172c6f1041a8f94d4ae7f5efa1189c89cf15073d6c37b6504c250e78ee770e940bdaba3fa1db1fb28f3b0f048ab6830856da6abd9a80402b7a5349b0851ee734a843b7091fc4bab270b235dde01309c97a5c2f08717d1c02a563a751b8660a962253ef99e9b8768c0f52a7d6ba8382260a7a778557a5ae01ac220033ff70f25276216b56a6e16b4f78709d03dcae639747b114441677308a720ef18bf2a4fa25f4a50c013b1496c21403d62a8fd4a7976d8dee384e40cf6854e7880dc4f615ec113a4ca284abdc475f9839e45898d9ff6d299bc07c8f53efbbcc4c6ea0745f5a821d1d2c7dbf109f230640e262c78206f1e9484de139e5dbc2f97a5e40df54c30961478775e5426756c69df247e67268f23602d68c48382481b391dde5e13d947fb76072feabe18c74443c02efe4ddf2ab7413283b5ca44d41c1e41e914e02491c751a0b43c955429813de50a169d7b8f22222ce69ddc3776f2c6f8f9b79d800667b491ff275d412fded94d7f1dcc24e10fa67fd46c79f945c3c8b23e6443d4dc228024569e00d594a721c1d14d162200f896684a6629a677de74ff707af2d2df0c88682df75ecb326b7379c161a1fc8c7dc94843423c09675cceab5ee8c3076f5ef73bfca4cb2c52de204cbd612281a75bade67ac1c90b867213446745bbf18a29ce19ae236eafabfeb7f037b2594d6b344b7621d2ee01222c7c4405deaae112cdee358005d1dc2571e7b0f39ec7c1b5beacedc631c0b2b213a43605e557156e4a61ef86719439172b40bcace14b98d9d125e44d921552d35b54cce86bc372f314f3f9045efacb509d3ef1ad9bd361fd4459180665b6ee282c0e88c46b286bcc938d5733470ddd308bdb1df35358df60e3a79d6', 2, false, true, 1, 0, 0, false, 1798691475808, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (14, 1, 'notice:037c7f5852b3542d', 'notice', 'wake', 'sent', NULL, '037c7f5852b3542d', 1798691474753, 1798691474753, 1798691474904, NULL, 1798691474940, NULL, 0, '\x01cc5e58d73720ba3d24daa428293438b2aef2287cf65695aeba1ae0a2c8f8915fa846a814828bf7121db3908c76165681a65a183fc04ce920e03c1d0ad10a66c57b08cc8876e58f021bae1500c0dbd01add0c8faf24d5a22f1e0e6f0ef01c9a839d256f324e74b9b96ae48badee0c9fd0e2d56bec63cacc3ff52332d8493d94ddf0e40e2acd44968597a1245c04b41dc7ac01860c38488a5b', NULL, NULL, NULL, 0, 1798691474904, NULL, NULL, 'sha256:3bd730b3f294133e4fd12f18611853fd977c0d4335ca62aa59131c56b879a00e', '\x01cb05a71567742d55f5bb5dffd4744d30647562da7e97ba041d6b92cabc81646b7526a32365329da55f24f2f0a6791acf84ee71c0ceac6fffb8083f71bb4f1454bec6f99aec6e9b72025ff604d143f378985b5a9c902d4c9b60ca95d3e3e58296cf9ff31f708643ee28d22270ed75c4b9dc05bb4dfb662bd3079b471337dbca73cb076fbf51371bbce3c7dc4328e3abacb5a17c0c0da4817f700e2ecf266194de5e3b0bef1c781514a190ab0aa5f5179ec72e6e6359df3640dd7a537394f3c12de543158f984ad72cde4eabd28296e60cc4ec48715eb65a9801a11b6b9d8769088d786a9871495e0436c49a184565704f5e6cfeb7c61d', 1, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (15, 1, 'notice:9590c419824ca7b5', 'notice', 'wake', 'sent', NULL, '9590c419824ca7b5', 1798691474810, 1798691474810, 1798691474904, NULL, 1798691474940, NULL, 0, '\x01e7396528bb5aaafcdfd90f41e891f3f7db9c473eb07de639b8193f50822827bbcabe5b8036464f9e2a5224de21b74e622c487bd6bb4d5f0584534b2cdc95e8ed3cafe19c27ee9f9309201a2362bc17a9e4f874ecea8b1bfe06a0a5f791019ee7e3a6457f839a20348c87c00c016ae0d63e482f6c8521a5b1a007d9f3fbf22b59bd3a44010f8236ef70755a6b8b6969079678ccc0722ab65eb1', NULL, NULL, NULL, 0, 1798691474904, NULL, NULL, 'sha256:dd518f83582501cca93d735500d56407cb1d55b65a7fc73d95003fe7326eacce', '\x011cacdc5b6fade09d25d92a887b10016039a9261a65804342e55f85821379b73c527385cbd7d74138dc3d5a02dcafa670467cad103e1bc00b25d146dd052b1d7590c03876388e519ea613920892b47315859f872b8d49c938c007a4277a45bd8c821b638cd0a7d551cc476514aceb72967cf91d6c0e7b75d8349258735c8d02ca6337c82f19ed495294403fdbf7f72be43ccf2e13f6da46ebdbc1429dd549afa469bd312884be27cbe1583bb46db28e61b59403c9bbe67519e61f5d51c04b14b2008b9515ef9fac74db9fa170174ed3565cc9d9ec26359ead943ca219f11d89b5c3dcd699e51090eebfab4419940cf758412af6de01d5b3', 1, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.directories VALUES (1, '\x01600a23d33692aadefa0a5db32bab0b46a90c6ad2e9c7118b74e89954e45d50fa324b7d867df2c4a7e81b055b05f0d544985bbab456740cd9c0009d09e613f1d05d131903c64df2f6bafe833315258ce60885cb574a688742e3db3526948c4c0ee19c65f74bccf8bbc7ebe668712b65c7bd0fbf71e94ec1add468707660e15d4455c0b74703f3f2f4f292ad6e6d676e293f140f29112c7234668086c3a77262b622f87bbecb2bf4a39adf5d8d6f118593195d18f9a4f011fad4f5f2849b86ba310700e7cdf860d5214febb2b23002688d4cad386277b4f2b7a486ec1e248a781f0853cc82ac8d0a20b88ddf79e709ad3c4e2e3cfb0b7b693e22411d1da7341f4ec2419992b7d8cc379af0ab08df3acdac75c4aeba16ea0e223d40cc8621d6820203a611e3ae37eeaefcd0281fb8979406595d8ed88a9bad59663318e9da6c509a1e47f9092685738f793d2dd3a1ee688fcb7a2836f51befdb3c6b37c5fabbc5758bdc4102f00ef4def91a59d290cb8a71cc67c078dfa5eab7e43700e730f3552e1e8672a6c0b423247b1fba9daffbeb6e7efec8c25d20953d25e282610603439759c85796116c17d9681410a4f1cae8538841c37dfcd6092a753392192344e8086e8eb0fc25e5da47c8dac590f630cb862981a8ad49c989147b0d10ca3499fffa1a934aa60bc012523bcee62505327e9e025a590b7d902c347049ba8081bf81eccbfe0c189edef5288d3fc0345c54770ee8d96e7e1cb73999a72950d64c25c52f2dfb5dcf6809574c57b4f51a51a4fc903e4e16a9b666e3da56be84cad1f3a51c663600369d590a14bb856e28a3087ffda56620600742b63113b99e780969606e2dc9450f34a3ce26c4d274f54952c2075ef279b5bcf77251d495f4ed9dd23e5cc6a397e4a25307b4bac27954615d73c80a13b119721e4909f6e6e5baf8394ec2129f169d405544508739f2805e22088485012f23e563ed7047dd81c8005a05b22e319f110076b1b23e4df8e07a6ac22edf5d6d6c8ba33bc3a44d2729dfa9ac75e37cabcff493d11d1912ab22f2b98ecb67dfc69efedd3282a388d89602d5f9f7911bba5a57f40af0e1b14b1adf08786e16a56e1d8023c5f20e9cec3ff38345f5fa311a5bec91274babc54c9402fcc60e834094359e09a306d041b352936efdfbecfc4b8cdf594e390f4627b67b2fa80245537223d45d3d2a4e6d6838ab81a3d9cc232593f75eaa0a8b3815706aed742492d76bbcec5a4428dd3ded7cc33d0b4b0f5bface33d112c37d3386164eb8f4e16686c4f82dbb99be050337a6099458a738408423ba62e5cd2bd0594d0c4fa7ccb66142fa5f69c37bb3792e3a2ef0ada788b8a2c9472f8311457727a4d24275bd0e594cea273a72cec072bcaf3fc65e680d4a795452266afc0fd5bb9b8176c1b1bf1ff88a16297fe637ae0f1556618c1955e5ceb35bd22f7fb1d2226aa4c744c1b685308009e671634cb73ba9fbb5bf153c5d9f9e43f27b2a034027e9df2da7d1d4681240b758d1028bba1ecf689ee054dcbaea74246636bcd085cad5d850ec9502eadd9f7072869fbdab94e764499a6695f24fe4d15410a0d067b9b9f1e199a8f1218fa55a072758339afa997c945368d228f2414a54ceb6616a21757c6a7650a77e7b651a776cda1f2a521ba2e1ffbf396bffd06c611b16faeea6176d63769e7e8ca457f6b807a744418b07c18ad67b91234420a0f007ecf6e0a429b1dc41aeed50443b1ad32f09a462a7a15deddd07108fa4fb0e8f99fec6a3e3d5319a1c8863f2c2d9d78a0068ec184ee8488997dc1ed8052aefc8906afc052da564fadb8f5ae1da938c932d0ddeb0a3328a5c777d798cd335ae74f5365d0441b8c85b26e7405257016ef70546add97bb192a4edc39f348a85553e49311664ec24367dab58c138421f8dc4971e9806e0d25483ebdfda45d5817339ed343b0eeaf41d749e61ac8b58cf029db1c7d6619abd93f3bf9985d67155f36e4067fc150e33bf7aecb1c3cc8eeacfbdafff199c87facfa16932ec423f252e1d10beff0c7c898eb87b5d36151d86ff1748cb5824efc6f514b3492132e657b45b9dda46fa761f909d291d8f9b796a13bd6fa105d51101da5695d90dede1f3c7776a7b032133f5');
INSERT INTO public.draft_copies VALUES (2, 1, '5ad3d13bea45e7f0', 1798691474357, 4952291474353, '\x016c3f4218ab0961875ebacc56930077ebad28b1d39205a5e0afb91ec0ff4d5626ed22cb6a90c6585558048597787974986c0619b4abf58b6f17eeb87a828dbf519bbde60db48aaa76edb2ce1122492c5c9dff55e4bab27c72f9a5a609a3adfc10bb5132eaa1982808c12ab3326961f458e5f45d9420f36d55dea6654eca8243196c72771fb2b94425a26a9bf9983f5a17df4c60f1901ff0e5e1c63a8a82502064d36e9c82425051aeada875ad0fab450486e9c6c03ad92328b86e0899143ec151547c6f20bc9d28a7ec1aa2e06b8960b15cfa3a06aabb8a5dd25ec26d347a1d5bed22200fc7af0bf47b4ab3ae840324fe3067067276ffe586809af1c3ab228963c23444643236ca5b07ade2d316f2cbcd0e0082d84d2a774b3e669d494ea7f0b675e53b876606cf13a5c555ff004f75b22d827940c4f93c8739926c83150b227d142eb0320e1da0e5681eeff909eeb4293cb7350dedbc8fca94faf04f8fca1313996165268406a0bfef6626b7499978634410b481cf0235e4');
INSERT INTO public.draft_copies VALUES (1, 1, '5ad3d13bea45e7f0', 1798691474375, 4952291474269, '\x014ecb6f297ce7a1d59a8f4649240adc563f2f873463a11891ecd7f508da9fbdd22970eae6e7b7bbcfe13cebdd733874bbff4873efb62e546b4eb183be9f0fe3f85d6bc09907751f25c684d75a1ca9caa9fedf38411d75269cc9d1dfe99307751e2cee0dce909c988fdcb6a870063ecd868d2bcbcaf02ee1d87d795b5b96d1889bcaa5f015e46addf484027f0879a832887103ab1f3ac24a2109303582350271a7bd7edff16604fdd12eda89a3b6daeba5235271d14cd1dd08dcea4a08e296724ab0738499610a3038ebf72068e88e4e4165bad664b55999c11176225e8eafdf1468faa9699e12d7dbe5731211bcacaeb346a7d5b5a5c31e75f820990ffa253d5f0f7331e3503cbe27f191231bdaad1985bf04656a37bb19758f1931f3f7265c66955287c52b24f4c3fc554bc28e217f61bca910b009ecbdab99ef27fab36f8146117261600e1b62321c659b52709837df3aba741a7fed95682f32dca7fe330db65d7c30882f3e443363ea269ff824363581a71394b6efe9');
INSERT INTO public.duties VALUES (2, 'series', NULL, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (2, 'scopes', NULL, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (2, 'wake', 1798691475008, 1798691475008, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (2, 'send', 1798691475008, 1798691475008, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (2, 'pin', NULL, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (2, 'sync', 1798695075156, NULL, NULL, 0, '{"listed_at": 1798691475065, "secrets": 1}', NULL);
INSERT INTO public.duties VALUES (1, 'feed', 1798691474960, NULL, NULL, 0, '{"queue": {"since": 1798691474933, "length": 7, "receipt": {"ack_token": "WrBaOCO8zTq-kOZL7nNIRg"}}}', NULL);
INSERT INTO public.duties VALUES (2, 'feed', 1798691475008, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (1, 'series', 32472176400200, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (1, 'pin', 32472176400000, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (1, 'sync', 1798695074612, NULL, NULL, 0, '{"listed_at": 1798691474500, "secrets": 1}', NULL);
INSERT INTO public.duties VALUES (1, 'scopes', 32472175800000, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (1, 'groups', NULL, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (1, 'refresh', 1798705873406, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (1, 'send', 1798695074717, NULL, NULL, 0, '{"failed_retries": []}', NULL);
INSERT INTO public.duties VALUES (1, 'retire', 1798691475808, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (1, 'wake', 32472176400000, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (2, 'refresh', 1798691475008, 1798691475008, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (2, 'retire', 1798691475008, 1798691475008, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (2, 'groups', 1798691475008, 1798691475008, NULL, 0, '{}', NULL);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-c8ec-722b-8d7e-c97920ecf542', 2, 'deleted', NULL, false, NULL, NULL, 1798691473768);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-c855-7567-bbfd-7eebcc88e368', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-c857-7873-97d6-a17149f51d38', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-c859-74ec-aa4c-155f47ddf933', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-c85b-7025-b7f1-c1d6c3aae0a6', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.reminders.v1:01a2ca5d-c85d-70ee-a800-bbb2106b6122', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.reminders.v1:damaged', 1, 'unreadable', 'entry_unreadable', false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-c885-77f6-ac54-2daddf377497', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.reminders.v1:01a2ca5d-c9bf-7943-b3a2-01908067930b', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.snooze.v1:glmtwQTceIc_kNJj2nTMwXfWzg-Wl-_3ytWpPG9gDGg', 1, 'live', NULL, false, '2b1a0caee5ab0c96', 32472176400000, NULL);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-ca5d-7b60-b7dc-81675463b49f', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-cada-74b4-b872-8eea98116c97', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-c853-7fb8-ab34-3de876080cd3', 2, 'deleted', NULL, false, NULL, NULL, 1798691474875);
INSERT INTO public.event_batches VALUES (1, 2784932007070823335, 1798691474473, false);
INSERT INTO public.event_batches VALUES (3, 4487823696616255749, 1798691474741, false);
INSERT INTO public.event_batches VALUES (5, 5386926802964546384, 1798691474833, false);
INSERT INTO public.event_batches VALUES (9, 2683578543324761132, 1798691474989, false);
INSERT INTO public.events VALUES (1, 1, 1, 1798691473752, 2, 'ak:scheduled_send:01a2ca5d-c8ec-722b-8d7e-c97920ecf542', 'send', 'cancelled', 'cancelled_by_command', 32472176400000, 1798691473752, 0, NULL, NULL);
INSERT INTO public.events VALUES (2, 2, 1, 1798691474701, 11, 'ak:scheduled_send:01a2ca5d-c85b-7025-b7f1-c1d6c3aae0a6', 'send', 'expired', 'too_late', 1798518668441, 1798691474701, 0, NULL, NULL);
INSERT INTO public.events VALUES (3, 3, 1, 1798691474724, 7, 'ak:scheduled_send:01a2ca5d-c853-7fb8-ab34-3de876080cd3', 'send', 'sent', NULL, 1798691468441, 1798691474724, 1, 'ak:event:AUOHAots7xqANI9amOJ-Y80ob51QNAkDeg1FbyfChTVO', 'ak:message:AUOHAots7xqANI9amOJ-Y80ob51QNAkDeg1FbyfChTVO');
INSERT INTO public.events VALUES (4, 4, 1, 1798691474743, 9, 'ak:scheduled_send:01a2ca5d-c857-7873-97d6-a17149f51d38', 'send', 'failed', 'policy_denied', 1798691468441, 1798691474743, 1, 'ak:event:ASlRBk1YHCtjm8JQ3Ex2rhmKn6RJKye7IgnOq_WbEVfY', 'ak:message:ASlRBk1YHCtjm8JQ3Ex2rhmKn6RJKye7IgnOq_WbEVfY');
INSERT INTO public.events VALUES (5, 5, 1, 1798691474808, 10, 'ak:scheduled_send:01a2ca5d-c859-74ec-aa4c-155f47ddf933', 'send', 'unknown', 'policy_denied', 1798691468441, 1798691474808, 2, 'ak:event:AS3U3K0jOwnjHOi2zB3YGPjvGL6FRccEHI9qjG9UAk1c', 'ak:message:AS3U3K0jOwnjHOi2zB3YGPjvGL6FRccEHI9qjG9UAk1c');
INSERT INTO public.events VALUES (6, 6, 1, 1798691474926, 13, 'notice:a3489d1db57bc524', 'notice', 'sent', NULL, 1798691474604, 1798691474926, 1, NULL, NULL);
INSERT INTO public.events VALUES (7, 7, 1, 1798691474940, 14, 'notice:037c7f5852b3542d', 'notice', 'sent', NULL, 1798691474753, 1798691474940, 1, NULL, NULL);
INSERT INTO public.events VALUES (8, 8, 1, 1798691474940, 15, 'notice:9590c419824ca7b5', 'notice', 'sent', NULL, 1798691474810, 1798691474940, 1, NULL, NULL);
INSERT INTO public.events VALUES (9, 9, 1, 1798691474940, 12, 'reminder:b8632676501f0e9552d61a63', 'reminder', 'sent', NULL, 1798691468441, 1798691474940, 1, NULL, NULL);
INSERT INTO public.fleet VALUES (1, 'd4ee2b033da5f217', 1798691475140, 1798691474427, NULL);
INSERT INTO public.holders VALUES (1, 'alice', 1, 'ak:did_core:webvh:zdf3997408337289bf7da678064705ec0', 'ak:realm:AWtu4_cHARpMqno9FUQsLvppsnSLztYMA1y3JGkMJQLe', 1, NULL, 1798691473417, 1798691473417, 'd4ee2b033da5f217', '\x01bbf0005d202ddcac8e615612db96ee70ba64b3b50cd27f7b0accc99cafde345de96d94e794687014a75a311fc5018bdac51103b30f1d83c64fa0843a', '\x01da86abf9c938052166c418ab734d5e7d34b0952dcba7bb32b8d8bda2d0475902f113ba40ce1679aa54be08e1364ae29a4c1e8d96eee9e21187d4e08b8e8ee55e850ed35f5df1704c2d7ddb4af7d41188cb19578a8003334eb753932b1e87b4049c7b391ffc7d086064fa3de0ce8be5ba1b76ed32780ed9628d2e90871ac317cb6186a7488fe340fa4094ba60f46c3302a90f56b13afaa05e2151c8e99554e5948c3c7f06ba289165f39ea3dd945533807a5529e4f645b521ba519aae29db4059b00cbbf7ea89b767ada39d575d75b139f8b5586a04004157e0e3d8fe4506954d19a0643758e0d24ce05b0e13ead6c184efaf81057f30f3188070373b15fada3ac0ee9bcb6acd6a578e87affa77df9cb8e5b53f11bd81148e7029d84c7e037b862966e7859b60ff7eb08dd7500590b5633e2a5fc1f0ad299f379500ea5280994fce3fac118f51e4c603a2cae7569243c8bf8fc5cdf3ce3738d639ffd5a9d2c13b903cb1b127292e8fe48efe1fd1e87de7d0acab70ea7880d84c3789b34e05596a9ffe21cc8321b63c5968722c5510144cb3bf9383a7786a74dabdaa6b6e0c39f454840a467c4d11747cc845cbb4cb3053a46b3b437620a87d4356bbc43ea5866fbd010b8c44bc530645fffa952d219217def2cd13c3f5eda954f3c8f031ea86cb47ba5043100cf13e9143b2b27193d97a53ab846c7c6cb94047ab7fc620a8ebfd7371ad983644dc6b04d405d7743a0da1ce2c80ee2a651a6ae587b28214ce2a227ec27f713de801368c2f299304366337e324c5a9cd1159cd34a7306028717728300b895e1f10dab27bacdb8d3009f2a521046a102f563b9548e4da794e3b3984f7495d27beba05f7011c7f7c56e84596a18957af9aa20e16a3f6f42938c5b7a5182d76f8413005f4d15e137b0f371cd56436fee3e42e79cf851007bca70b5a03b8858c8b2fc8833814b50f019592f01e60beabb5e06c4a8842f298ee32706c33513e0312aceaef93652af30fbeea3d08af235f8002227521b1bd00d3b87e4133eed62d19f82859a6af205b619297e3f64fe41f698d4d793f3ae83bc4d8b8d2435ba31ff07d383da2c619effde4f7506545ba61df52a5714e93c68c165c8061e4843ea9b159c1519cab16efcd8569bb5576228eb51f3a65cc4a25f151a1daba91d22eac040a471415515e30f851af79a569c027208b5236462838533020c8fb33cb473bf146dddc3829a30d3f36f714f34f7120dad8e7997aee2e6a0f896821bce24ae1aa0e84f07596fd681a2db24d567d44a4ed371bc0c0f1b969ab119e750b45d2ad6d6558e9d6be2700c1afbb1c332457a755aa12280c33f29954c284470571d489be45c135243bb7fc7db64c0258c79e2a5a72cb7fa54bc71a638f90b885361b08ea8b4230d53e3fa607ad60b5b69502b53996bca8b6f862113a3e62d75b6d3e25542f03899e4a180472fef356ab326f7e69755739c438f06a3a57a3a7bbb70d3f807840bf53ad768e7d16e8bfdb0c017ec8e82a7c68008231bf451c9c22fd2d7c3afb193889dd3601b500b21d5c0d11004e70ea0eaae04b5f22b3c88e6505667407788bbfbf25335ab665a0fef1d92cc440ca82cddba0d5d98caac8258d59ae4f1eb3f6924012acd6399e6d1739bccda8d35d1dd30c7f1f15b9e1d3fa4a49d18ece22752b6ff7d594341cab65874ce42839c525c80b5806bbda9b3a9c0eb0e866c5d7678713b3b40d2f6e74b528f7975aeb316825a04cf8e00e7635def0b9fec1302be250f599744f1b1e3f89c816141f8dcfe02c7c45733aa7460133354ce73d93612942501a3b572951b263630c8afeecb326af64dba85445ec033fb516270de3e902e6e0fc4f0f3e16c37c11cf18cbd2a67e24f5e06a45915da343b4a893d9d3f97858076cf539dba51d38ce6fc837026e876448d98d397c65e0a366a73c51b3f075e87f2e2dbb73d938e7c438aaeed4718eb792a6fdfd92659ca64bcc01c8ab43eacc84c621e3aba21170ab1bf58c75daab78c87d6bc9c1d58e4ae06b83e22f38a094a6927657f44d9edeadebb4f89405b4c32e2030ea2e67a91c5d4ef54947cd73a086a344dcc8a28a913d3320549b63135a1aae17b23b567a56e75b7b15b130cf46e360b00e68d866ce96a64a4b51e7e8b9ac8339fc40e4e21998ae81ad917b161a75251928a401d3fc31f3fc768253289308eefc22d44f715da907912a4b74e6d131ce193418841f007326e4f875c0ba51853a405842afbc3c8eada96f24f4bdcc167fdb484b', 1798720273395, 1798705873406, NULL, 'webhook', '\x01db1320fc1f46334d6aa11598007cfc5628d54dcd09b753a06d3ea5204bd841e021dc2d4663ffb0e5c8877782d7d3a5ab05e324932c2972bcb2c43854032a83d6110e4c3ececc5816910593748c0c3f78596c21818290777845089d3e1649fafe75f9b7115e49a1e4a078e3793aede63e19a40c4dfa46bb0e659c6a50fc7f48b2910ef412b4b0fc65c607e8990f9a9e51f3d10b7e75be4ac49b19a1d620e99b8a601957c95162f4847688f1622230787f758d4662', 'ak:cursor:ojW-f6WqWg0hXCCLnakMIFswLDE2LDE3LGZhbHNlLDdd', true, 1798691474960, 1798691474960, 1798691474960, NULL, 'unverified', NULL, 13, 1, NULL, 0);
INSERT INTO public.holders VALUES (2, 'bob', 1, 'ak:did_core:webvh:zcc8ce358f60cf9eb092d1c2acf1c3c0f', 'ak:realm:AXX6K60e5qKIzG7nX9vU6fX1gDYNw4EHaRMVQ5XRBSMp', 1, 'paused_by_hand', 1798691475008, 1798691475008, 'd4ee2b033da5f217', '\x010f1754c39a6c0d2d60e2c554ea6a9d5b4ba4371de82addc715ea1d3de8761bb3065fa76a527e5a49ee5aaeecfb143acfc6c4f128ebd646c0130f01e1', '\x014bf6d5eaecdefce74e54d0f1ad82c2082f2e43cb4fa69f60c754459c613f734852c123dc5e7b6f873193cffb0a0fb7cb4b53ede119a6d19cccb99d02532871f43d652e8227eaffb0598ec727574442e0b9a8d43c0f0e5d1e07859d895af588150b86fe8dc60db7f98ad86f8fe24a2617c5d0deb900ac4d7640d8732c8564d9024299ed8fa6fb8e015a30fc13721a7516e6449dc656fa290a5d951861d9bd0ad784cb1f014c686f07fe4318653edc97eab7876d9f693c2b014bd30adf279d15fb6e2e3772bd1627ed94f02fb420262513f300c48c34279ed29531b49fc4e7e184fd56bd105087d248f48201f5d312efc2448b319a44c538e5e8b54633518fe6e6778fb9989dafbb1f1d626b705e983fbac156c0e734ef1d1e3076c0b29d24cb27524e8c46f9697a9147738630ae7547550bcce10e46476ed9fb52c9ea3ae9940e174dd6d067267997fb1a702c53ab7277e9a266d3274ce8f2cde69a0a30a95134b62cf92d562c27add55f857e44804e8121697df84857d3006bb9cd343d7af7e1053cc3a384ddb364aca8143c4a68665400f9a3f87aad55778628c1360906e9d1c27d464ff0cb4e7107eb6334e461308696454e4ff25dee399ef57c2efab6917e5acf75815261eef0edd9ce50a5718f9870bf74282a80b3b5e5b3df51884f22d7a4c4346afba7530c1acee7d9ad42dbb138d24a424d66dc5e544cbc727bd09da14caaabebdef32f042974018e0f0057d36778f6da24de9bbd003ae3316f1c82d25214da2b8b67d20d5eda004afff923aa07edf7c67de258c97087a9e91c54737808371d36bb51ff3b1b892ba030069a5cfefff6138d38076ce55d81f4b6408dba83a0619d4bd0a962e6e673c241ca1b7f29021416b895a3b0748b5f5a44a3a5e2b121dc878cc7416e519996da2978e84ce0d17761b78bf4e3b92bb025308de14f48ebceb08abb7ba7bf594d3983433dd537a7f87c994160183061cfd3a769247afcc28a34f664cf4d62fb8accd229f5390d6a08788d0c7c7e5dc76cea64291d185ea58c307d264ff9378a9fbd402e2d2395a3d60951778a481bee85bb3eea2e78afca8a21e41c917a1968d891e80c72a352351c9d289514167adacb9862fd194d8e83cf5932a96467b222caaa88c52fbe44e8864f95965a3ebec38d95d66dfb2cf0b7679a6f3fcdf59b1bb43a134eafab495c3c4d33519e8395f2d4fa5f659a52a889f07523caa9ff0e5faf6449cc7658c64af28f287db8c586644666ecae960eb33850b8c1d74a70c5a07a894240c09276b0d896d3f1bb25d71bd5c40200637da53b5d1ac49c0cd0ced64fd169ad364111a95b66bf80491bf3f690db250fa0841bda268866e82bc5aebe1b9124ec4c0d7788a5f4e37a86395d682a04b6ae236ffa041c21bc5b64d981ae5332af3e46d4d0fe7fb64be63d678cf4cb433b6de8170788fd8d7a08935e5d8e4aa136c1d638c675274f87523214692731908d7159a88dd4d5922bad82fd9f4c2c9f7efb128b84307d5d3d553027b4bc1785f8f393e7f6dd64444177123ca57202ecdf9f834fefc65a6a7b95be386cfa4eb7e00b0eb3ae067ee80d996b76dc92a12193f03efcdf5342b5e0076eaaea0679b9b1dd40baccf25eb06fd735e3f0dc906c62799e8468e26cc38bff0b6579a3233f7252a83362c516b3bf94e6970539f36dbc7c9f763685ca091913a9b65f4e45f9d2aef718871197d24b5a91ae65db1436449e5455c1a27228053ccd2fe34d1e66c48af1c3f7500811f22deedeffbe47274ef8d11b16b69e57ea8a7ca9f876876ce46e03cff58e0758191784f4436348ef1f7d0fd0811bc403914dd7b3e55a4b83ad186dd8782d8c4a74758f2e59781ea0d564f8cc597eab1887c941da4b452d93a50189ccf8f2d5203656a2574cfaa50b5be2b6f9c59fb0406b3f9c63ba8d437054448177343b564d2f132c9955508386fc88269b4040f85bcc2888e3f75b08fe91737ff34935e2d9917a409a4849e8f379d6e34c4b10ad1320412805765872a641ce1dacb0dadc89fa5a188a4e3f2af54b3c3768f2cf719b814c8b095fcee384802e4415401ddf6e7e0a2ad8921673cad4ef639096b472fdc970952c1e60bd46a69b17443757a7bd3fc532825bec1cb0852ff0874684c03b7d6aeaa93b8eb3f7e4611953bbbe8b8a7e2d3f2e06a5a5941139b05bae21f0669b446b53eb5019411f56e09f3979eb5ab218148b588f1ae789e08a2afb5996f4437be6cee9773874cf2347a1e502f5ef2a5fad21baab', 1798720274981, 1798705874994, NULL, NULL, NULL, 'ak:cursor:BmaefydX9Up3_8bSsgHOnVswLDAsMCxmYWxzZSwwXQ', true, NULL, 1798691475065, 1798691475065, 1798691475065, 'complete', NULL, 0, 0, NULL, 0);
INSERT INTO public.occurrences VALUES ('series:01a2ca5d-ca80-78a6-baee-ac06a1640be0', 32472176400000, 1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2ca5d-ca5d-7b60-b7dc-81675463b49f', false);
INSERT INTO public.sendlater_version VALUES ('0014');
INSERT INTO public.series VALUES ('series:01a2ca5d-ca80-78a6-baee-ac06a1640be0', 1, 'send', 'active', NULL, 'daily', 'Etc/UTC', '2999-01-01T09:00:00', NULL, NULL, '\x01e7ee931fcbfe64089c1350ca47310f007963ccade003c2c7e09ae0c5ce75200f04e78c47e6bd4765c8e126f29341ced6ae37894beb14fdde9adcad2502b16e3504ba0765de77d0c87baf8e72f6e0398e57a92582794e6623b674ed8c94f19537f44d253c252212de7dc5f58804d2a4c08c19caed99022878d4f2a88f127f43115ebeb8ae6665619c99afdc4cb97c481807bff015afefb2d0fa95ac1a296884d453e46c783bc04b1eb10e7a4b5c11fb61c050045bab17138cb4b57ff8bfbaaeddb586c3fca7366890d77627901090e7fb73a8ad36cdc2dd4536d2599e8900c68be81890030f4777700f94ca2762e5585d', 32472176400000, 32472176400200, 0, NULL, NULL, NULL);
INSERT INTO public.stations VALUES (1, 'http://127.0.0.1:33429', 'ak:did_core:webvh:ze8926a7f4d9593ffc7b6f7ed6848190a', 'ak:trust_domain:sandbox.example', 'http://127.0.0.1:33429/_arkret/gate/account', 'oidc,passkey', 0, '{"slots":{"1798691474000":{"1":6,"4":1},"1798691476000":{"1":4,"4":1},"1798691474500":{"1":8},"1798691476500":{"1":4},"1798691477000":{"4":1},"1798691475000":{"5":3,"3":2,"2":10,"4":1},"1798691475500":{"5":1},"1798691477500":{"5":2}},"demand":{"deliveries":5,"overdue":5,"lookups":1,"counted_at":1798691474630},"learner":{"accepted":32},"advertised":{"requests":300,"window":60000}}', 0, NULL, NULL, NULL);
INSERT INTO public.waits VALUES (8, 'temporarily_unavailable', 1798691474751, 1798691474751, 1);
INSERT INTO public.waits VALUES (10, 'connection_lost', 1798691474751, 1798691474751, 1);
SELECT pg_catalog.setval('public.audit_pk_seq', 12, true);
SELECT pg_catalog.setval('public.deliveries_pk_seq', 16, true);
SELECT pg_catalog.setval('public.draft_copies_pk_seq', 2, true);
SELECT pg_catalog.setval('public.events_pk_seq', 9, true);
SELECT pg_catalog.setval('public.holders_id_seq', 2, true);
SELECT pg_catalog.setval('public.removals_pk_seq', 1, false);
SELECT pg_catalog.setval('public.stations_id_seq', 1, true);
ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (delivery_pk, number);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (pk);
ALTER TABLE ONLY public.console_sessions
    ADD CONSTRAINT console_sessions_pkey PRIMARY KEY (secret_hash);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_id UNIQUE (holder_id, id);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (pk);
ALTER TABLE ONLY public.delivery_counts
    ADD CONSTRAINT delivery_counts_pkey PRIMARY KEY (minute, kind, state);
ALTER TABLE ONLY public.directories
    ADD CONSTRAINT directories_pkey PRIMARY KEY (holder_id);
ALTER TABLE ONLY public.draft_copies
    ADD CONSTRAINT draft_copies_pkey PRIMARY KEY (pk);
ALTER TABLE ONLY public.duties
    ADD CONSTRAINT duties_pkey PRIMARY KEY (holder_id, duty);
ALTER TABLE ONLY public.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (holder_id, key);
ALTER TABLE ONLY public.event_batches
    ADD CONSTRAINT event_batches_pkey PRIMARY KEY (last_number);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (pk);
ALTER TABLE ONLY public.fleet
    ADD CONSTRAINT fleet_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.heartbeats
    ADD CONSTRAINT heartbeats_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.holders
    ADD CONSTRAINT holders_account UNIQUE (station_id, principal_id);
ALTER TABLE ONLY public.holders
    ADD CONSTRAINT holders_name UNIQUE (name);
ALTER TABLE ONLY public.holders
    ADD CONSTRAINT holders_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.key_packages
    ADD CONSTRAINT key_packages_pkey PRIMARY KEY (holder_id, ref);
ALTER TABLE ONLY public.mls_groups
    ADD CONSTRAINT mls_groups_pkey PRIMARY KEY (holder_id, label);
ALTER TABLE ONLY public.occurrences
    ADD CONSTRAINT occurrences_pkey PRIMARY KEY (series_id, at);
ALTER TABLE ONLY public.removals
    ADD CONSTRAINT removals_pkey PRIMARY KEY (pk);
ALTER TABLE ONLY public.root_backups
    ADD CONSTRAINT root_backups_pkey PRIMARY KEY (holder_id, label);
ALTER TABLE ONLY public.sendlater_version
    ADD CONSTRAINT sendlater_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.series
    ADD CONSTRAINT series_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.stations
    ADD CONSTRAINT stations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.stations
    ADD CONSTRAINT stations_url UNIQUE (url);
ALTER TABLE ONLY public.subscriptions
    ADD CONSTRAINT subscriptions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.superseded_events
    ADD CONSTRAINT superseded_events_pkey PRIMARY KEY (delivery_pk, last_attempt);
ALTER TABLE ONLY public.sync_gaps
    ADD CONSTRAINT sync_gaps_pkey PRIMARY KEY (holder_id, began_at);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_secret UNIQUE (secret_hash);
ALTER TABLE ONLY public.waits
    ADD CONSTRAINT waits_pkey PRIMARY KEY (delivery_pk, reason);
ALTER TABLE ONLY public.welcomes
    ADD CONSTRAINT welcomes_pkey PRIMARY KEY (holder_id, label);
CREATE INDEX audit_holder ON public.audit USING btree (holder_id, pk);
CREATE INDEX deliveries_by_holder ON public.deliveries USING btree (((- holder_id)), ((- due_at)), ((- pk)));
CREATE INDEX deliveries_by_id_ending ON public.deliveries USING btree (reverse("right"(id, 8)));
CREATE INDEX deliveries_by_reason ON public.deliveries USING btree (reason, ((- due_at)), ((- pk))) WHERE (reason IS NOT NULL);
CREATE INDEX deliveries_by_state ON public.deliveries USING btree ((((state || ' '::text) || kind)), ((- due_at)), ((- pk)));
CREATE INDEX deliveries_due ON public.deliveries USING btree (due_at, pk);
CREATE INDEX deliveries_entry ON public.deliveries USING btree (entry_key);
CREATE INDEX deliveries_lane ON public.deliveries USING btree (lane, due_at, id) WHERE (finished_at IS NULL);
CREATE INDEX deliveries_prunable ON public.deliveries USING btree (pruned, finished_at) WHERE ((finished_at IS NOT NULL) AND (pruned < 2));
CREATE INDEX deliveries_retiring ON public.deliveries USING btree (holder_id, retire_at) WHERE (retire_at IS NOT NULL);
CREATE INDEX deliveries_scope_due ON public.deliveries USING btree (holder_id, scope_due_at) WHERE (scope_due_at IS NOT NULL);
CREATE INDEX deliveries_uncounted ON public.deliveries USING btree (pk) WHERE uncounted;
CREATE INDEX deliveries_waking ON public.deliveries USING btree (holder_id, duty, wake_at, due_at, id) WHERE (finished_at IS NULL);
CREATE INDEX draft_copies_expiry ON public.draft_copies USING btree (expires_at);
CREATE INDEX draft_copies_key ON public.draft_copies USING btree (holder_id, key);
CREATE INDEX duties_due ON public.duties USING btree (duty, due_at, holder_id) WHERE (due_at IS NOT NULL);
CREATE INDEX duties_kept ON public.duties USING btree (kept_by) WHERE (kept_by IS NOT NULL);
CREATE INDEX entries_deleted ON public.entries USING btree (deleted_at) WHERE (deleted_at IS NOT NULL);
CREATE INDEX entries_doubted ON public.entries USING btree (holder_id) WHERE doubted;
CREATE INDEX entries_present ON public.entries USING btree (holder_id, status) WHERE (status <> 'deleted'::text);
CREATE INDEX entries_snoozing ON public.entries USING btree (lane) WHERE (lane IS NOT NULL);
CREATE INDEX events_holder ON public.events USING btree (holder_id, number);
CREATE UNIQUE INDEX events_number ON public.events USING btree (number) WHERE (number IS NOT NULL);
CREATE INDEX events_unnumbered ON public.events USING btree (pk) WHERE (number IS NULL);
CREATE INDEX key_packages_expiry ON public.key_packages USING btree (expires_at);
CREATE INDEX mls_groups_in_trouble ON public.mls_groups USING btree (since) WHERE (standing <> 'joined'::text);
CREATE INDEX series_waking ON public.series USING btree (holder_id, wake_at);
CREATE INDEX subscriptions_holder ON public.subscriptions USING btree (holder_id);
CREATE INDEX subscriptions_owed ON public.subscriptions USING btree (due_at) WHERE ((NOT disabled) AND ((owed_through > tried_through) OR (refused_since IS NOT NULL)));
CREATE INDEX sync_gaps_ended ON public.sync_gaps USING btree (ended_at);
CREATE INDEX welcomes_received ON public.welcomes USING btree (received_at);
CREATE TRIGGER count_deleted AFTER DELETE ON public.deliveries REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION public.count_deleted();
CREATE TRIGGER count_inserted AFTER INSERT ON public.deliveries REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION public.count_inserted();
CREATE TRIGGER count_updated AFTER UPDATE OF state, due_at, kind ON public.deliveries FOR EACH ROW WHEN (((new.kind <> old.kind) OR ((COALESCE(new.finished_at, old.finished_at) IS NOT NULL) AND ((new.state <> old.state) OR (new.due_at <> old.due_at))))) EXECUTE FUNCTION public.count_updated();
CREATE TRIGGER ending_is_an_event AFTER UPDATE OF state ON public.deliveries FOR EACH ROW WHEN (((new.finished_at IS NOT NULL) AND (new.state <> old.state))) EXECUTE FUNCTION public.write_event();
CREATE TRIGGER frozen_stays_frozen BEFORE UPDATE ON public.deliveries FOR EACH ROW WHEN ((((old.state = 'sent'::text) AND (new.state <> 'sent'::text)) OR ((old.frozen_at IS NOT NULL) AND ((new.state = 'scheduled'::text) OR (new.id <> old.id) OR (new.holder_id <> old.holder_id) OR (new.revision <> old.revision) OR (new.frozen_at IS DISTINCT FROM old.frozen_at) OR ((new.plan IS DISTINCT FROM old.plan) AND ((new.plan IS NOT NULL) OR (new.finished_at IS NULL))) OR (new.superseded AND (new.attempt_open OR new.may_have_landed OR (new.state = 'sent'::text))) OR
        CASE
            WHEN (old.superseded AND (NOT new.superseded)) THEN ((new.state <> 'sent'::text) AND (NOT COALESCE((new.event_id <> old.event_id), false)))
            ELSE ((new.event_id IS DISTINCT FROM old.event_id) OR (new.message_id IS DISTINCT FROM old.message_id) OR (new.digest IS DISTINCT FROM old.digest) OR ((new.body IS DISTINCT FROM old.body) AND ((new.body IS NOT NULL) OR (old.finished_at IS NULL) OR (new.finished_at IS NULL))))
        END)))) EXECUTE FUNCTION public.refuse_frozen_change();
CREATE TRIGGER record_stays BEFORE UPDATE ON public.superseded_events FOR EACH ROW WHEN (((new.delivery_pk <> old.delivery_pk) OR (new.last_attempt <> old.last_attempt) OR (new.event_id <> old.event_id) OR (new.digest <> old.digest) OR (new.reason <> old.reason) OR (new.closed_at <> old.closed_at) OR ((new.body IS NOT NULL) AND (new.body IS DISTINCT FROM old.body)))) EXECUTE FUNCTION public.refuse_frozen_change();
CREATE TRIGGER superseded_is_on_record BEFORE UPDATE OF superseded ON public.deliveries FOR EACH ROW WHEN ((new.superseded AND (NOT old.superseded))) EXECUTE FUNCTION public.require_superseded_record();
ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_delivery_pk_fkey FOREIGN KEY (delivery_pk) REFERENCES public.deliveries(pk) ON DELETE CASCADE;
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.console_sessions
    ADD CONSTRAINT console_sessions_token_id_fkey FOREIGN KEY (token_id) REFERENCES public.tokens(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.directories
    ADD CONSTRAINT directories_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.draft_copies
    ADD CONSTRAINT draft_copies_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.duties
    ADD CONSTRAINT duties_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.entries
    ADD CONSTRAINT entries_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.holders
    ADD CONSTRAINT holders_station_id_fkey FOREIGN KEY (station_id) REFERENCES public.stations(id);
ALTER TABLE ONLY public.key_packages
    ADD CONSTRAINT key_packages_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.mls_groups
    ADD CONSTRAINT mls_groups_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.occurrences
    ADD CONSTRAINT occurrences_series_id_fkey FOREIGN KEY (series_id) REFERENCES public.series(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.root_backups
    ADD CONSTRAINT root_backups_holder_id_label_fkey FOREIGN KEY (holder_id, label) REFERENCES public.mls_groups(holder_id, label) ON DELETE CASCADE;
ALTER TABLE ONLY public.series
    ADD CONSTRAINT series_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.subscriptions
    ADD CONSTRAINT subscriptions_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.superseded_events
    ADD CONSTRAINT superseded_events_delivery_pk_fkey FOREIGN KEY (delivery_pk) REFERENCES public.deliveries(pk) ON DELETE CASCADE;
ALTER TABLE ONLY public.sync_gaps
    ADD CONSTRAINT sync_gaps_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.waits
    ADD CONSTRAINT waits_delivery_pk_fkey FOREIGN KEY (delivery_pk) REFERENCES public.deliveries(pk) ON DELETE CASCADE;
ALTER TABLE ONLY public.welcomes
    ADD CONSTRAINT welcomes_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
