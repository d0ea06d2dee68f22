package workspace

import (
	"path"
	"slices"
	"strings"
)

var secretNames = strings.Fields(`.env.* *.env .netrc _netrc .npmrc .pypirc *.pem *.key *.p12 *.pfx
	id_rsa* id_dsa* id_ecdsa* id_ed25519* id_xmss* ssh_host_*_key`)

// publicSuffixes mark a template, or the public half of a key.
var publicSuffixes = []string{".example", ".sample", ".template", ".pub"}

// HasSecretName reports whether files with that name usually hold credentials. An untracked one is in no prompt and no copy.
func HasSecretName(name string) bool {
	base := strings.ToLower(path.Base(name))
	if slices.Contains(publicSuffixes, path.Ext(base)) || strings.HasPrefix(base, "id_") && isSourceSuffix(path.Ext(base)) {
		return false
	}
	return slices.ContainsFunc(secretNames, func(pattern string) bool {
		matches, _ := path.Match(pattern, base)
		return matches
	})
}

// isSourceSuffix tells id_rsa.go from id_rsa and id_rsa.bak.
func isSourceSuffix(suffix string) bool {
	return !slices.Contains([]string{"", ".bak", ".old", ".orig", ".pem", ".key", ".ppk", ".txt"}, suffix)
}
