-- Monthly partitions and the search index. Nothing expires until someone sets a retention.

SELECT starling.manage_partitions('social.posts', step => '1 month');
SELECT starling.expire_with('social.posts', 'social.post_keys', 'created_at');
SELECT starling.expire_with('social.posts', 'social.post_aliases', 'created_at');
SELECT starling.expire_with('social.posts', 'social.dead_letters', 'rejected_at');

SELECT starling.create_index('social.posts');
