package ddbapi

import (
	"errors"

	"github.com/dynabolt/dynabolt/internal/op"
)

// word turns any error into DynamoDB's exception for it.
func (a *API) word(err error) *Error {
	if worded, ok := errors.AsType[*Error](err); ok {
		return worded
	}
	var worded *Error
	switch {
	case errors.Is(err, op.ErrTableNotFound):
		worded = Errorf(ResourceNotFound, "Requested resource not found")
	case errors.Is(err, op.ErrExists):
		worded = Errorf(ResourceInUse, "%v", err)
	case errors.Is(err, op.ErrInvalid):
		worded = invalid("%v", err)
	default:
		worded = Errorf(InternalServerError, "%v", err)
	}
	worded.Cause = err
	return worded
}
