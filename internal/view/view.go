// Package view converts between strings and byte slices without copying. It
// holds all of the project's use of unsafe.
//
// Items and keys are strings, which makes them immutable and cheap to slice,
// while bbolt and the checksums take byte slices. Copying at that border would
// cost an allocation for every entry that a read merely passes over.
package view

import "unsafe"

// Bytes returns the bytes of s, which nothing may modify.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// String returns b as a string that is valid only while b stays unchanged.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
