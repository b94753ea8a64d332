package ddbapi

import (
	"errors"

	"github.com/dynabolt/dynabolt/internal/attr"
)

// Item is a map of attribute values as a request carries it. A fault in it is
// kept for later, because DynamoDB validates other members first.
type Item struct {
	Item  attr.Item
	Given bool // tells an empty map from none
	Fault *attr.WireError
}

// Value is one attribute value as a request carries it. It is zero if absent.
type Value struct {
	Value attr.Value
	Fault *attr.WireError
}

// UnmarshalJSON reads DynamoDB JSON.
func (it *Item) UnmarshalJSON(text []byte) (err error) {
	if it.Given = string(text) != "null"; it.Given {
		it.Item, err = attr.ParseWireItem(text)
	}
	return keepFault(err, &it.Fault)
}

// UnmarshalJSON reads DynamoDB JSON.
func (v *Value) UnmarshalJSON(text []byte) (err error) {
	if string(text) != "null" {
		v.Value, err = attr.ParseWireValue(text)
	}
	return keepFault(err, &v.Fault)
}

func keepFault(err error, into **attr.WireError) error {
	if fault, ok := errors.AsType[*attr.WireError](err); ok {
		*into = fault
		return nil
	}
	return err
}

// MarshalJSON writes DynamoDB JSON.
func (it Item) MarshalJSON() ([]byte, error) { return it.Item.MarshalJSON() }
