# The contract suite's guest, run in its disk. SIGTERM is its OS shutdown, and its name says how it behaves.
echo boot >> boots
boots=$(wc -l < boots)
sync boots .

case $SPOTWEB_SERVER in
    stubborn) trap 'echo "ignoring the shutdown"' TERM ;;
    *) trap 'sleep 0.1; echo "shut down cleanly"; exit 0' TERM ;;
esac

echo "boot $boots of $SPOTWEB_SERVER: $SPOTWEB_URL $SPOTWEB_TOKEN $SPOTWEB_METADATA_URL"

[ "$SPOTWEB_SERVER" = brief ] && exit 0
while :; do sleep 0.2 & wait; done
