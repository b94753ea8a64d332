package ddbapi

import (
	"bytes"
	"errors"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
)

// Like DynamoDB, decoding matches names by case, ignores those that it does not
// know, and lets the last of two alike win.
var decoding = jsontext.AllowDuplicateNames(true)

func decode(body []byte, in any) error {
	err := json.Unmarshal(body, in, decoding)
	if err == nil {
		return nil
	}
	mismatch, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return Errorf(Serialization, "The request is not valid JSON: %.256v", err)
	}
	if mismatch.Err != nil {
		return Errorf(Serialization, "Unexpected value at %.256q: %.256v", mismatch.JSONPointer, mismatch.Err)
	}
	return Errorf(Serialization, "Unexpected value type at %.256q", mismatch.JSONPointer)
}

// A message may quote part of a character.
var encoding = jsontext.AllowInvalidUTF8(true)

func encode(dst []byte, out any) ([]byte, error) {
	buf := bytes.NewBuffer(dst)
	err := json.MarshalWrite(buf, out, encoding)
	return buf.Bytes(), err
}
