package eventlog

import (
	"encoding/json"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"

	"quorum-sessions/internal/config"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/review/finding"
)

// A Part is the result of round 1 on one part. Its reads and findings are one record,
// so that no damage can keep a patch cached and lose a finding in it.
type Part struct {
	Settings string `json:"settings"` // a hash of the seats, the focus and the background
	Branch   string `json:"branch,omitempty"`
	// Scope has a hash of the name of each file that the whole review had. See NewScope.
	Scope       []string     `json:"scope,omitempty"`
	Reads       []Read       `json:"reads,omitempty"`
	PatchFile   string       `json:"patch_file,omitempty"`
	Occurrences []Occurrence `json:"findings,omitempty"`
}

// A Read says that seats have read a file's patch, or one of its pieces.
type Read struct {
	File        string `json:"file"`
	CacheKey    string `json:"cache_key"` // a hash of Settings, the file's rules, and its old and new contents
	ReaderCount int    `json:"readers"`
	Piece       string `json:"piece,omitempty"` // a hash of the piece, if the patch was split
	Split       string `json:"split,omitempty"` // a hash of all the pieces
	PieceCount  int    `json:"pieces,omitempty"`

	Patch string `json:"-"` // the whole patch, or "" for a later piece; it is stored in PatchFile
}

// NewScope returns the Scope of a review of the files with the given names.
func NewScope(names []string) (scope []string) {
	for _, name := range names {
		scope = append(scope, makeTag("", name))
	}
	return finding.Union(scope, nil)
}

// isWithin reports whether every file of the part's review is in scope. A file that has left may have been all that made another safe.
func (p Part) isWithin(scope []string) bool {
	return !slices.ContainsFunc(p.Scope, func(name string) bool {
		_, found := slices.BinarySearch(scope, name)
		return !found
	})
}

func (p Part) toRecord(at time.Time) record {
	tags := listOccurrenceTags(p.Occurrences)
	for _, read := range p.Reads {
		tags = append(tags, makeTag("r", read.CacheKey), makeTag("p", p.Settings, p.Branch, read.File))
	}
	return newRecord(at, partKind, tags, p)
}

// withoutExpiredReads returns the zero record if nothing is left.
func (r record) withoutExpiredReads() record {
	var p Part
	if r.kind != partKind || !r.isExpired(readLifetime) || json.Unmarshal([]byte(r.data), &p) != nil {
		return r
	}
	if p.Occurrences == nil {
		return record{}
	}
	return newRecord(r.time, findingsKind, listOccurrenceTags(p.Occurrences), Part{Occurrences: p.Occurrences})
}

// AddPart appends p, with the time at.
func (l *Log) AddPart(at time.Time, p Part) error {
	patches := map[string]string{}
	for _, read := range p.Reads {
		patches[read.File] = read.Patch
	}
	text := report.Line(patches)
	p.PatchFile = config.HashName(text)
	// A patch that is missing only goes unshown, so it needs neither a rename nor an error.
	_ = l.withLock(func() error { return os.WriteFile(filepath.Join(l.dir, patchesDir, p.PatchFile), []byte(text), 0o600) })
	return l.append(p.toRecord(at))
}

func (l *Log) queryParts(tags map[string]bool) iter.Seq2[Part, record] {
	return query[Part](l, func(r record) bool {
		return r.kind == partKind && !r.isExpired(readLifetime) && r.hasTag(func(tag string) bool { return tags[tag] })
	})
}

// FindCached returns those of cacheKeys whose whole patch at least need seats have read, in a review within scope.
func (l *Log) FindCached(cacheKeys, scope []string, need int) map[string]bool {
	tags, cached, pieces := map[string]bool{}, map[string]bool{}, map[string][]string{}
	for _, key := range cacheKeys {
		tags[makeTag("r", key)] = true
	}
	for p := range l.queryParts(tags) {
		if !p.isWithin(scope) {
			continue
		}
		for _, read := range p.Reads {
			split := read.CacheKey + read.Split
			if read.ReaderCount < need || slices.Contains(pieces[split], read.Piece) {
				continue
			}
			pieces[split] = append(pieces[split], read.Piece)
			if len(pieces[split]) >= read.PieceCount {
				cached[read.CacheKey] = true
				delete(tags, makeTag("r", read.CacheKey))
			}
		}
	}
	return cached
}

// FindEarlierPatches returns the patch that each of files last had on branch, if that differs from its current one.
// files maps a name to its current cache key.
func (l *Log) FindEarlierPatches(settings, branch string, files map[string]string) map[string]string {
	tags, earlier := map[string]bool{}, map[string]string{}
	for name := range files {
		tags[makeTag("p", settings, branch, name)] = true
	}
	for p := range l.queryParts(tags) {
		var patches map[string]string
		text, _ := os.ReadFile(filepath.Join(l.dir, patchesDir, filepath.Base(p.PatchFile)))
		_ = json.Unmarshal(text, &patches)
		for _, read := range p.Reads {
			if tag := makeTag("p", settings, branch, read.File); tags[tag] && read.CacheKey != files[read.File] && patches[read.File] != "" {
				earlier[read.File] = patches[read.File]
				delete(tags, tag)
			}
		}
	}
	return earlier
}
