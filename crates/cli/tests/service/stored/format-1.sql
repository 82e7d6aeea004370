-- The service's log in format 1: the session `done` has a completed turn, and the service was killed during `cut`'s.
PRAGMA page_size = 8192;
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE pieces (session TEXT NOT NULL, first_id INTEGER NOT NULL, part INTEGER NOT NULL,
        last_id INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (session, first_id, part));
INSERT INTO "pieces" VALUES('done',1,0,3,CAST('id: 1
event: init
data: {"type":"init","agent_session_id":"done","agent":"one","session_id":"done","turn_id":"97a4c5e7-5c77-4843-953e-e2b3f146f6f7","timestamp":1798689763.784}

id: 2
event: thread_start
data: {"type":"thread_start","agent":"one","cwd":"/","model":null,"permission_mode":"ask","session_id":"done","turn_id":"97a4c5e7-5c77-4843-953e-e2b3f146f6f7","timestamp":1798689763.784}

id: 3
event: user_prompt_submit
data: {"type":"user_prompt_submit","prompt":"whoami; say apple","session_id":"done","turn_id":"97a4c5e7-5c77-4843-953e-e2b3f146f6f7","timestamp":1798689763.784}

' AS BLOB));
INSERT INTO "pieces" VALUES('done',4,0,6,CAST('id: 4
event: text_delta
data: {"type":"text_delta","text":"{\"pid\":4952,\"session\":\"native-4952\",\"resumed\":false}","session_id":"done","turn_id":"97a4c5e7-5c77-4843-953e-e2b3f146f6f7","timestamp":1798689763.835}

id: 5
event: text_delta
data: {"type":"text_delta","text":"apple","session_id":"done","turn_id":"97a4c5e7-5c77-4843-953e-e2b3f146f6f7","timestamp":1798689763.835}

id: 6
event: usage
data: {"type":"usage","input_tokens":10,"cached_input_tokens":0,"output_tokens":2,"session_id":"done","turn_id":"97a4c5e7-5c77-4843-953e-e2b3f146f6f7","timestamp":1798689763.835}

' AS BLOB));
INSERT INTO "pieces" VALUES('done',7,0,8,CAST('id: 7
event: thread_end
data: {"type":"thread_end","status":"completed","session_id":"done","turn_id":"97a4c5e7-5c77-4843-953e-e2b3f146f6f7","timestamp":1798689763.838}

id: 8
event: complete
data: {"type":"complete","status":"completed","result":"{\"pid\":4952,\"session\":\"native-4952\",\"resumed\":false}apple","session_id":"done","turn_id":"97a4c5e7-5c77-4843-953e-e2b3f146f6f7","timestamp":1798689763.838}

' AS BLOB));
INSERT INTO "pieces" VALUES('cut',1,0,3,CAST('id: 1
event: init
data: {"type":"init","agent_session_id":"cut","agent":"one","session_id":"cut","turn_id":"0cd26422-5e83-478a-b9b9-29027e9b188e","timestamp":1798689763.886}

id: 2
event: thread_start
data: {"type":"thread_start","agent":"one","cwd":"/","model":null,"permission_mode":"ask","session_id":"cut","turn_id":"0cd26422-5e83-478a-b9b9-29027e9b188e","timestamp":1798689763.886}

id: 3
event: user_prompt_submit
data: {"type":"user_prompt_submit","prompt":"say pear; run","session_id":"cut","turn_id":"0cd26422-5e83-478a-b9b9-29027e9b188e","timestamp":1798689763.886}

' AS BLOB));
INSERT INTO "pieces" VALUES('cut',4,0,6,CAST('id: 4
event: text_delta
data: {"type":"text_delta","text":"pear","session_id":"cut","turn_id":"0cd26422-5e83-478a-b9b9-29027e9b188e","timestamp":1798689763.966}

id: 5
event: pre_tool_use
data: {"type":"pre_tool_use","tool_use_id":"make","tool_name":"execute","tool_input":{"title":"make","locations":[{"path":"make"}]},"session_id":"cut","turn_id":"0cd26422-5e83-478a-b9b9-29027e9b188e","timestamp":1798689763.966}

id: 6
event: input_request
data: {"type":"input_request","request_id":"44f7c526-18c9-4962-b8c0-7bc8898345de","kind":"permission","tool_name":"execute","tool_input":{"title":"make","locations":[{"path":"make"}]},"tool_use_id":"make","session_id":"cut","turn_id":"0cd26422-5e83-478a-b9b9-29027e9b188e","timestamp":1798689763.966}

' AS BLOB));
CREATE TABLE sessions (id TEXT PRIMARY KEY, running INTEGER NOT NULL, updated INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "sessions" VALUES('done',0,1798689763838678,'{"overview":{"session_id":"done","status":"completed","agent":"one","turn_id":"97a4c5e7-5c77-4843-953e-e2b3f146f6f7","turns":1,"title":"whoami; say apple","cwd":"/","created_at":"2026-12-31T04:02:43.783370255Z","updated_at":"2026-12-31T04:02:43.838678679Z"},"result":"{\"pid\":4952,\"session\":\"native-4952\",\"resumed\":false}apple","error":null,"turn_after":0,"memories":{"one":{"native_id":"native-4952","seen":1}}}');
INSERT INTO "sessions" VALUES('cut',1,1798689763886321,'{"overview":{"session_id":"cut","status":"running","agent":"one","turn_id":"0cd26422-5e83-478a-b9b9-29027e9b188e","turns":1,"title":"say pear; run","cwd":"/","created_at":"2026-12-31T04:02:43.886321738Z","updated_at":"2026-12-31T04:02:43.886321738Z"},"result":null,"error":null,"turn_after":0,"memories":{"one":{"native_id":"native-4955","seen":0}}}');
CREATE TABLE turns (session TEXT NOT NULL, number INTEGER NOT NULL, summary TEXT NOT NULL,
        PRIMARY KEY (session, number));
INSERT INTO "turns" VALUES('done',1,'{"user":"whoami; say apple","agent":"one","reply":"{\"pid\":4952,\"session\":\"native-4952\",\"resumed\":false}apple","status":"completed"}');
CREATE INDEX sessions_by_age ON sessions (updated);
COMMIT;
