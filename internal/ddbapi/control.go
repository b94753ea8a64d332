package ddbapi

// controlOperations are those on tables, tags, expiry, streams and backups.
var controlOperations = map[string]operation{}
