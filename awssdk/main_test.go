package awssdk_test

import (
	"flag"
	"testing"
)

// TestMain seeds the property tests, unless RAPID_SEED or -rapid.seed does.
func TestMain(m *testing.M) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // a valid number
	}
	m.Run()
}
