<?xml version="1.0" encoding="UTF-8"?>
<!-- No result or filter cache: the same word is asked about in several classes. -->
<config>
  <luceneMatchVersion>LATEST</luceneMatchVersion>
  <schemaFactory class="ClassicIndexSchemaFactory"/>
  <directoryFactory name="DirectoryFactory" class="solr.MMapDirectoryFactory"/>
  <indexConfig>
    <ramBufferSizeMB>512</ramBufferSizeMB>
  </indexConfig>
  <requestHandler name="/select" class="solr.SearchHandler">
    <lst name="defaults">
      <str name="indent">false</str>
      <str name="omitHeader">true</str>
    </lst>
  </requestHandler>
</config>
