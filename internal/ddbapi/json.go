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
	if err == nil && bytes.TrimSpace(body)[0] == '{' {
		return nil
	}
	refusal := Errorf(Serialization, "") // DynamoDB does not explain bad syntax
	if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
		if refusal = Errorf(Serialization, "Unexpected value at %.256q", mismatch.JSONPointer); mismatch.Err != nil {
			refusal.Message += ": " + mismatch.Err.Error()
		}
	}
	refusal.Cause = err
	return refusal
}

// A message may quote part of a character.
var encoding = jsontext.AllowInvalidUTF8(true)

// encode appends a response. The library scans all that a marshaler returns,
// which would triple the cost of a read, so reads append their own items.
func encode(dst []byte, out any) ([]byte, error) {
	switch out := out.(type) {
	case *GetItemOutput:
		if out.Item.Given && out.ConsumedCapacity == nil {
			return append(out.Item.Item.AppendWire(append(dst, `{"Item":`...)), '}'), nil
		}
	case *PageOutput:
		if len(out.Items) > 0 {
			return encodePage(dst, *out)
		}
	}
	buf := bytes.NewBuffer(dst)
	err := json.MarshalWrite(buf, out, encoding)
	return buf.Bytes(), err
}

func encodePage(dst []byte, page PageOutput) ([]byte, error) {
	dst = append(dst, `{"Items":[`...)
	for _, item := range page.Items {
		dst = append(item.AppendWire(dst), ',')
	}
	dst[len(dst)-1], page.Items = ']', nil
	brace := len(dst)
	dst, err := encode(dst, &page)
	if err == nil {
		dst[brace] = ',' // which joins the other members on
	}
	return dst, err
}
