package server

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
)

// maxBodyBytes is DynamoDB's limit on a body, both as sent and as expanded.
const maxBodyBytes = 16 << 20

var errTooLarge = refuse(http.StatusRequestEntityTooLarge, "RequestEntityTooLargeException",
	"The request's body is over the limit of %d bytes", maxBodyBytes)

// readBounded appends all of r to dst. It takes memory as bytes arrive, so that
// a length that is only claimed costs nothing.
func readBounded(dst []byte, r io.Reader) ([]byte, error) {
	for {
		dst = slices.Grow(dst, bytes.MinRead)
		n, err := r.Read(dst[len(dst):cap(dst)])
		switch dst = dst[:len(dst)+n]; {
		case len(dst) > maxBodyBytes:
			return dst, errTooLarge
		case err == io.EOF:
			return dst, nil
		case err != nil:
			return dst, err
		}
	}
}

// expand undoes a body's Content-Encoding.
func expand(body []byte, encoding string) (expanded []byte, err error) {
	var r io.Reader
	switch strings.ToLower(encoding) {
	case "", "identity":
		return body, nil
	case "gzip":
		r, err = gzip.NewReader(bytes.NewReader(body))
	case "deflate":
		r, err = zlib.NewReader(bytes.NewReader(body))
	default:
		err = errors.ErrUnsupported
	}
	if err == nil {
		expanded, err = readBounded(nil, r)
	}
	if err != nil && !errors.Is(err, errTooLarge) {
		// DynamoDB answers 500 here, which has a client send the body again.
		err = refuse(http.StatusInternalServerError, "InternalFailure", "The body could not be expanded as %.32q: %v", encoding, err)
	}
	return expanded, err
}
