package app_test

import (
	"strings"
	"testing"

	"github.com/toolyard/toolyard/internal/app/apptest"
)

// macOS stores é as two characters and a keyboard types one. Nobody can see which a name has.
func TestDenyRuleHoldsForBothSpellingsOfAnAccent(t *testing.T) {
	const composed, decomposed = "priv\u00e9", "prive\u0301"
	for inRule, onDisk := range map[string]string{composed: decomposed, decomposed: composed} {
		s := apptest.Start(t, bypass, apptest.Settings(t, `{"permissions": {"deny": ["Read(./`+inRule+`/**)"]}}`))
		apptest.WriteFile(t, s.Path(onDisk+"/key"), "hunter2")
		for _, name := range []string{composed, decomposed} {
			s.Expect(s.Exec("", "Read", `{"file_path":"`+name+`/key"}`), apptest.Denied, inRule)
		}
		if found := text(s.Exec("", "Grep", `{"pattern":"hunter","output_mode":"content"}`)); strings.Contains(found, "hunter2") {
			t.Errorf("Grep gave %q", found)
		}
	}
}
