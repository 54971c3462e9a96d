from tests.support.results import listed


async def test_a_source_that_is_one_file_is_taken_though_git_ignores_it(synced, texts):
    texts({".gitignore": "*.md", "prices.md": "Tea is 4.", "other.txt": "Not a part of it."})
    app = await synced('[sources.prices]\npath = "texts/prices.md"')
    assert await listed(app, "/docs/prices") == ["/docs/prices/prices.md"]
