package view

import "unsafe"

// Mapped returns n bytes of a memory map, of which bbolt tells only the
// address. They are valid only while the map is.
func Mapped(address uintptr, n int) []byte {
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), n)
}
