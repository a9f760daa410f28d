#!/bin/sh
# What `make dist` does: an archive of both binaries for each platform, and their checksums.
set -eu

rm -rf "$DIST"
mkdir -p "$DIST/completions"
for program in toolyard toolyard-gateway; do
	for shell in bash zsh fish powershell; do
		go run "./cmd/$program" completion "$shell" >"$DIST/completions/$program.$(echo "$shell" | sed s/powershell/ps1/)"
	done
done

for platform in $PLATFORMS; do
	os=${platform%/*} arch=${platform#*/}
	name=toolyard-$VERSION-$os-$arch
	GOOS=$os GOARCH=$arch go build -ldflags "-s -w $LDFLAGS" -o "$DIST/$name/" ./cmd/...
	cp -R LICENSE README.md docs proto "$DIST/completions" "$DIST/$name/"
	(
		cd "$DIST"
		if [ "$os" = windows ]; then zip -qr "$name.zip" "$name"; else tar -czf "$name.tar.gz" "$name"; fi
		rm -r "$name"
	)
	echo "$name"
done

cd "$DIST"
rm -r completions
if command -v sha256sum >/dev/null; then sha256sum toolyard-*; else shasum -a 256 toolyard-*; fi >SHA256SUMS
