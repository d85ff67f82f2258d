"""Other clouds' APIs, as translations onto spotweb's verbs and access rules. Nothing here decides a server's fate."""
