package store

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
)

// foundGroup is a group whose header is sound.
type foundGroup struct {
	groupHeader
	body *io.SectionReader
}

// replayLog reads the log of the database at path, and calls fn with each
// mutation that comes after st. It returns the position of the last.
func replayLog(path string, st state, fn func(SpaceID, Mutation)) (Position, error) {
	var groups []foundGroup
	for _, name := range logPaths(path) {
		f, err := os.Open(name)
		if errors.Is(err, fs.ErrNotExist) {
			return 0, corruptf("it was not closed, and its log %s is missing", name)
		} else if err != nil {
			return 0, err
		}
		defer f.Close() //nolint:errcheck // only read
		info, err := f.Stat()
		if err != nil {
			return 0, err
		}
		found, err := findGroups(name, io.NewSectionReader(f, 0, info.Size()), st)
		if err != nil {
			return 0, err
		}
		groups = append(groups, found...)
	}
	return replayGroups(groups, st, fn)
}

// findGroups returns the groups in one log file that come after st.
func findGroups(name string, file *io.SectionReader, st state) ([]foundGroup, error) {
	if file.Size() < initialLogSize {
		return nil, corruptf("its log %s is truncated", name)
	}
	buf := make([]byte, groupHeaderSize)
	if _, err := file.ReadAt(buf, 0); err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(buf, logHeader(st.salt)) {
		return nil, corruptf("it was not closed, and %s is not its log", name)
	}
	var groups []foundGroup
	for at := int64(blockSize); at+groupHeaderSize <= file.Size(); at += blockSize {
		if _, err := file.ReadAt(buf, at); err != nil {
			return nil, err
		}
		switch h, ok := parseGroupHeader(buf, st.salt); {
		case !ok:
		case h.capacity > file.Size() || at+groupHeaderSize+h.length > file.Size():
			return nil, corruptf("its log %s is truncated", name)
		case h.last > st.position:
			groups = append(groups, foundGroup{h, io.NewSectionReader(file, at+groupHeaderSize, h.length)})
		}
	}
	return groups, nil
}

// replayGroups replays groups in order. The first that is missing or torn ends
// the log, unless a later one says that it had been synced.
func replayGroups(groups []foundGroup, st state, fn func(SpaceID, Mutation)) (Position, error) {
	slices.SortFunc(groups, func(a, b foundGroup) int { return cmp.Compare(a.first, b.first) })
	position := st.position
	var body []byte
	for len(groups) > 0 && groups[0].first == position+1 {
		g := groups[0]
		body = slices.Grow(body[:0], int(g.length))[:g.length]
		if _, err := io.ReadFull(g.body, body); err != nil {
			return position, err
		}
		if checksum(st.salt, body) != g.bodySum {
			break
		}
		if err := parseMutations(body, fn); err != nil {
			return position, err
		}
		position, groups = g.last, groups[1:]
	}
	if slices.ContainsFunc(groups, func(g foundGroup) bool { return g.synced > position }) {
		return position, corruptf("its log has lost record %d, which had been synced", position+1)
	}
	return position, nil
}
