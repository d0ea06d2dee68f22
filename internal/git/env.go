package git

import (
	"os"
	"slices"
	"strings"
)

// repositoryVariables aim git at one repository, wherever it is run. git sets them for a hook.
// Those that only carry settings, such as safe.directory, are not among them.
const repositoryVariables = `GIT_DIR GIT_WORK_TREE GIT_IMPLICIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE GIT_PREFIX
	GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_QUARANTINE_PATH GIT_NAMESPACE GIT_GRAFT_FILE
	GIT_SHALLOW_FILE GIT_REPLACE_REF_BASE GIT_NO_REPLACE_OBJECTS GIT_INTERNAL_SUPER_PREFIX GIT_ATTR_SOURCE`

// RepositoryVariables returns the names of those that are set.
func RepositoryVariables() (names []string) {
	for name := range strings.FieldsSeq(repositoryVariables) {
		if _, isSet := os.LookupEnv(name); isSet {
			names = append(names, name)
		}
	}
	return names
}

// NeutralEnviron returns the environment without the variables that aim git at one repository.
func NeutralEnviron() []string {
	names := RepositoryVariables()
	return slices.DeleteFunc(os.Environ(), func(assignment string) bool {
		name, _, _ := strings.Cut(assignment, "=")
		return slices.Contains(names, name)
	})
}
